// Layer normalisation of contiguous rows, without gain or bias.
#pragma once
#include "common.h"

struct LayerNorm {
  i64 rows, width;
  const float* in;
  float *means, *scales, *out;
  const float* extra;  // forward: epsilon. Backward: the gradient of the result
};

// The mean of `term` over a row. `term(at)` takes a function that reads from a row at its place.
template <class Term>
INLINE float mean_of(i64 width, Term term) {
  Vector sums = {};
  i64 i = 0;
  for (; i + LANES <= width; i += LANES)
    sums += term([i](const float* row) { return load(row + i); });
  float sum = total(sums);
  for (; i < width; ++i) sum += term([i](const float* row) { return row[i]; });
  return sum / width;
}

template <class Term>
INLINE void fill(float* out, i64 width, Term term) {
  i64 i = 0;
  for (; i + LANES <= width; i += LANES)
    store(out + i, term([i](const float* row) { return load(row + i); }));
  for (; i < width; ++i) out[i] = term([i](const float* row) { return row[i]; });
}

EXPORT bool layer_norm(const LayerNorm& n) {
  for (i64 row = 0; row < n.rows; ++row) {
    const float* x = n.in + row * n.width;
    const float mean = n.means[row] = mean_of(n.width, [&](auto at) { return at(x); });
    const float variance =
        mean_of(n.width, [&](auto at) { return (at(x) - mean) * (at(x) - mean); });
    const float scale = n.scales[row] = 1 / __builtin_sqrtf(variance + *n.extra);
    fill(n.out + row * n.width, n.width, [&](auto at) { return (at(x) - mean) * scale; });
  }
  return true;
}

EXPORT bool layer_norm_backward(const LayerNorm& n) {
  for (i64 row = 0; row < n.rows; ++row) {
    const float *x = n.in + row * n.width, *slope = n.extra + row * n.width;
    const float mean = n.means[row], scale = n.scales[row];
    const auto normal = [&](auto at) { return (at(x) - mean) * scale; };
    const float shift = mean_of(n.width, [&](auto at) { return at(slope); });
    const float tilt = mean_of(n.width, [&](auto at) { return at(slope) * normal(at); });
    fill(n.out + row * n.width, n.width,
         [&](auto at) { return (at(slope) - shift - normal(at) * tilt) * scale; });
  }
  return true;
}
