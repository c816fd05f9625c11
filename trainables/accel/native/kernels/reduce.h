// Reductions over one axis. The order of a sum depends on that axis alone, not on the others.
#pragma once
#include "common.h"

struct Reduction {
  const float* in;
  Axis kept;
  i64 count, stride;
  void* out;  // contiguous
};

struct Sum {
  static constexpr float START = 0;
  template <class T>
  INLINE T term(T x) {
    return x;
  }
  template <class T>
  INLINE T join(T a, T b) {
    return a + b;
  }
  INLINE float result(float total, i64) { return total; }
};

struct Mean : Sum {
  INLINE float result(float total, i64 count) { return total / count; }
};

struct Norm : Sum {
  template <class T>
  INLINE T term(T x) {
    return x * x;
  }
  INLINE float result(float total, i64) { return __builtin_sqrtf(total); }
};

struct Max : Sum {
  static constexpr float START = -__builtin_inff();
  template <class T>
  INLINE T join(T a, T b) {
    return ((b > a) | (b != b)) ? b : a;
  }
};

struct Min : Sum {
  static constexpr float START = __builtin_inff();
  template <class T>
  INLINE T join(T a, T b) {
    return ((b < a) | (b != b)) ? b : a;
  }
};

constexpr int CHAINS = 4;  // independent sums, to hide the latency of an addition

template <class R>
static float along(const float* in, i64 count) {
  Vector totals[CHAINS];
  UNROLLED for (Vector& total : totals) total = R::START - Vector{};
  i64 k = 0;
  for (; k + CHAINS * LANES <= count; k += CHAINS * LANES)
    UNROLLED for (int v = 0; v < CHAINS; ++v)
      totals[v] = R::join(totals[v], R::term(load(in + k + v * LANES)));
  const Vector all = R::join(R::join(totals[0], totals[1]), R::join(totals[2], totals[3]));
  float total = R::START;
  for (int lane = 0; lane < LANES; ++lane) total = R::join(total, all[lane]);
  for (; k < count; ++k) total = R::join(total, R::term(in[k]));
  return total;
}

// Reduces VECTORS * LANES results side by side. `read` gives a vector of their k-th terms.
template <class R, int VECTORS, class Read>
INLINE void across(const Reduction& r, i64 first, i64 results, Read read) {
  Vector totals[VECTORS];
  UNROLLED for (Vector& total : totals) total = R::START - Vector{};
  for (i64 k = 0; k < r.count; ++k)
    UNROLLED for (int v = 0; v < VECTORS; ++v)
      totals[v] = R::join(totals[v], R::term(read(r.in + k * r.stride, v)));
  float spilled[VECTORS * LANES];
  UNROLLED for (int v = 0; v < VECTORS; ++v) store(spilled + v * LANES, totals[v]);
  for (i64 i = 0; i < results; ++i)
    static_cast<float*>(r.out)[first + i] = R::result(spilled[i], r.count);
}

template <class R>
static bool reduce(const Reduction& r) {
  for (i64 i = 0, results; i < r.kept.size; i += results) {
    const i64* at = r.kept.at + i;
    if (r.stride == 1 && r.count >= CHAINS * LANES) {
      results = 1;
      static_cast<float*>(r.out)[i] = R::result(along<R>(r.in + *at, r.count), r.count);
    } else if (r.kept.adjacent(i, results = CHAINS * LANES)) {
      across<R, CHAINS>(r, i, results,
                        [&](const float* in, int v) { return load(in + *at + v * LANES); });
    } else if (r.kept.adjacent(i, results = LANES)) {
      across<R, 1>(r, i, results, [&](const float* in, int) { return load(in + *at); });
    } else {
      results = least(LANES, r.kept.size - i);
      across<R, 1>(r, i, results, [&](const float* in, int) {
        Vector terms = {};
        UNROLLED for (int lane = 0; lane < LANES; ++lane)
          terms[lane] = in[at[least(lane, results - 1)]];
        return terms;
      });
    }
  }
  return true;
}

EXPORT bool reduce_sum(const Reduction& r) { return reduce<Sum>(r); }
EXPORT bool reduce_mean(const Reduction& r) { return reduce<Mean>(r); }
EXPORT bool reduce_linalg_vector_norm(const Reduction& r) { return reduce<Norm>(r); }
EXPORT bool reduce_amax(const Reduction& r) { return reduce<Max>(r); }
EXPORT bool reduce_amin(const Reduction& r) { return reduce<Min>(r); }

EXPORT bool reduce_argmax(const Reduction& r) {
  for (i64 i = 0; i < r.kept.size; ++i) {
    const float* in = r.in + r.kept.at[i];
    i64 best = 0;
    for (i64 k = 1; k < r.count; ++k) {
      const float leader = in[best * r.stride];
      best = ((leader == leader) & !(in[k * r.stride] <= leader)) ? k : best;
    }
    static_cast<i64*>(r.out)[i] = best;
  }
  return true;
}
