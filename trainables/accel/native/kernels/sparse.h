// Matrix products that skip the zeros of A, which after a ReLU are half of it or more.
// They make one row of C at a time, which also suits an A of only a few columns.
#pragma once
#include "common.h"
#include "copy.h"

using Bits = unsigned long long;

constexpr int SPAN = 64;         // columns of A at a time, with a bit for each
constexpr int MAX_VECTORS = 12;  // across a panel of B, which stays in the first cache
constexpr int MAX_ROWS = 256;    // of A at a time

struct SparseProduct {
  i64 batches, height, depth, width;  // the width is at least LANES
  Strided a, b;
  float* c;
  i64 c_batch_stride, c_pitch;  // its rows are contiguous
  i64 accumulate;
  Strided bias;  // one row
  i64 relu;
  const float* gate;  // laid out as C, which becomes 0 wherever this is not above 0
  i64 skips;          // otherwise it takes every column of A, and does not look for zeros
  i64 packs;          // otherwise it reads the rows of B where they are
};

INLINE Bits nonzeros(const float* row, i64 count) {
  static constexpr unsigned POWERS[] = {1,   2,   4,    8,    16,   32,   64,    128,
                                        256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
  const Words powers = *reinterpret_cast<const Words*>(POWERS);
  const auto of_half = [&](const float* half) {
    Words words = {};
    UNROLLED for (int j = 0; j < SPAN / 2; j += LANES)
      words |= Words(load(half + j) != 0) & (powers << j);
    return Bits(folded(words, [](auto a, auto b) { return a | b; }));
  };
  if (count < SPAN / 2) {
    Bits bits = 0;
    for (i64 k = 0; k < count; ++k) bits |= Bits(row[k] != 0) << k;
    return bits;
  }
  return of_half(row) | of_half(row + count - SPAN / 2) << (count - SPAN / 2);
}

// Some columns of A, times a panel of B, for a panel of C.
struct Panel {
  i64 rows, columns;
  const Bits* taken;
  const float *a, *b, *bias, *gate;
  float* c;
  i64 a_pitch, b_pitch, c_pitch;
  bool adds, relu;
};

// The last vector may overlap the one before it.
#define EACH_VECTOR(statement)                                        \
  UNROLLED for (int v = 0; v < VECTORS; ++v) {                        \
    [[maybe_unused]] const i64 j = v < VECTORS - 1 ? v * LANES : last; \
    statement;                                                        \
  }

template <int VECTORS>
__attribute__((noinline)) static void multiply_panel(const Panel& panel) {
  const Panel p = panel;
  const i64 last = p.columns - LANES;
  for (i64 row = 0; row < p.rows; ++row) {
    const float* const a = p.a + row * p.a_pitch;
    float* const c = p.c + row * p.c_pitch;
    Vector sums[VECTORS] = {};
    if (p.adds) EACH_VECTOR(sums[v] = load(c + j))
    for (Bits left = p.taken[row]; left; left &= left - 1) {
      const i64 k = __builtin_ctzll(left);
      const float* b = p.b + k * p.b_pitch;
      asm("" : "+r"(b));  // or the compiler keeps a pointer for each vector, and runs out of room
      EACH_VECTOR(sums[v] += a[k] * load(b + j))
    }
    if (p.bias) EACH_VECTOR(sums[v] += load(p.bias + j))
    if (p.relu) EACH_VECTOR(sums[v] = sums[v] < 0 ? Vector{} : sums[v])
    if (p.gate)
      EACH_VECTOR(sums[v] = load(p.gate + row * p.c_pitch + j) <= 0 ? Vector{} : sums[v])
    EACH_VECTOR(store(c + j, sums[v]))
  }
}

template <int VECTORS = MAX_VECTORS>
INLINE void multiply_any_panel(const Panel& panel) {
  if constexpr (VECTORS > 1)
    if (panel.columns <= (VECTORS - 1) * LANES) return multiply_any_panel<VECTORS - 1>(panel);
  multiply_panel<VECTORS>(panel);
}

static void add_span(const SparseProduct& p, i64 batch, i64 row, i64 k) {
  alignas(64) float copied_a[MAX_ROWS * SPAN], copied_b[SPAN * MAX_VECTORS * LANES];
  Bits taken[MAX_ROWS];
  const i64 rows = least(MAX_ROWS, p.height - row), depth = least(SPAN, p.depth - k);
  const bool last = k + depth == p.depth;

  const float* a = p.a.at(batch, row, k);
  i64 a_pitch = p.a.row_stride;
  if (p.a.column_stride != 1) {
    copy_block(copied_a, SPAN, a, a_pitch, p.a.column_stride, rows, depth);
    a = copied_a, a_pitch = SPAN;
  }
  for (i64 i = 0; i < rows; ++i)
    taken[i] = p.skips ? nonzeros(a + i * a_pitch, depth) : ~Bits{} >> (SPAN - depth);

  const i64 vectors = (p.width + LANES - 1) / LANES;
  for (i64 column = 0, panels = (vectors + MAX_VECTORS - 1) / MAX_VECTORS; panels; --panels) {
    const i64 pitch = ((vectors - column / LANES) / panels) * LANES;
    const i64 columns = least(pitch, p.width - column);
    const i64 at = batch * p.c_batch_stride + row * p.c_pitch + column;
    const float* b = p.b.at(batch, k, column);
    if (p.packs) copy_block(copied_b, pitch, b, p.b.row_stride, p.b.column_stride, depth, columns);
    multiply_any_panel({rows, columns, taken, a, p.packs ? copied_b : b,
                        last && p.bias.data ? p.bias.at(batch, 0, column) : nullptr,
                        last && p.gate ? p.gate + at : nullptr, p.c + at, a_pitch,
                        p.packs ? pitch : p.b.row_stride, p.c_pitch, k > 0 || p.accumulate,
                        last && p.relu});
    column += columns;
  }
}

EXPORT bool sparse_product(const SparseProduct& p) {
  for (i64 batch = 0; batch < p.batches; ++batch)
    for (i64 row = 0; row < p.height; row += MAX_ROWS)
      for (i64 k = 0; k < p.depth; k += SPAN) add_span(p, batch, row, k);
  return true;
}
