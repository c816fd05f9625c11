// Matrix products, C = A B, with a dense layer's bias and ReLU applied while C is in registers.
// A and C are reached through tables of offsets, so a convolution is the same product, with its
// overlapping patches as A (forward, and weight gradient) or as C (input gradient).
#pragma once
#include "common.h"
#include "copy.h"

constexpr int WIDE =
    LANES == 8 ? 2 : 4;  // vectors across a tile, so that six rows fill the registers
constexpr int PANEL = WIDE * LANES;
constexpr int PACKED = 36864;  // floats of B that are kept in the cache at a time

enum Method : i64 { PACKING, IN_PLACE, DOT_PRODUCTS };  // tiling.py chooses

struct Matrix {
  float* data;
  i64 batch_stride;
  Axis rows, columns;
};

struct Product {
  Method method;
  i64 depth;  // how much of the shared axis one pass adds
  i64 batches;
  Matrix a;
  Strided b;
  Matrix c;
  i64 accumulate;
  Strided bias;
  i64 relu;
  const float* gate;  // laid out as C, which becomes 0 wherever this is not above 0
};

// One batch of a product, and the part of the shared axis that is being added.
struct Pass {
  const Product& p;
  const float *a, *bias, *gate;
  float* c;
  const i64* shared;
  i64 depth;
  bool adds, relu;
};

// Without a branch, which a ReLU's sign would mispredict half of the time.
INLINE float zero_if(bool zero, float value) {
  return __builtin_bit_cast(float, __builtin_bit_cast(unsigned, value) & (unsigned(zero) - 1));
}

__attribute__((noinline)) static void finish_singly(const Pass& pass, const float* sums, i64 pitch,
                                                    i64 row, i64 rows, i64 column, i64 columns) {
  const Product& p = pass.p;
  const float *bias = pass.bias, *gate = pass.gate;
  const bool adds = pass.adds, relu = pass.relu;
  for (i64 j = column; j < column + columns; ++j)
    for (i64 i = row; i < row + rows; ++i) {
      const i64 at = p.c.rows.at[i] + p.c.columns.at[j];
      float value = sums[(i - row) * pitch + j - column];
      if (adds) value += pass.c[at];
      if (bias) value += bias[i * p.bias.row_stride + j * p.bias.column_stride];
      if (relu) value = zero_if(value < 0, value);
      if (gate) value = zero_if(gate[at] <= 0, value);
      pass.c[at] = value;
    }
}

// Columns of B and C, in panels of VECTORS vectors. The last panel may be padded.
struct Panels {
  const float* b;
  i64 pitch, stride;  // from row to row, and from panel to panel
  i64 column, columns;
};

#define EACH_SUM(statement)                                                            \
  UNROLLED for (int i = 0; i < ROWS; ++i) UNROLLED for (int v = 0; v < VECTORS; ++v) { \
    [[maybe_unused]] const i64 j = v * LANES, at = offsets[i] + j;                     \
    Vector& sum = sums[i][v];                                                          \
    statement;                                                                         \
  }

// Up to ROWS rows of C, a tile at a time. Rows beyond the last repeat it, to the same effect.
template <int ROWS, int VECTORS>
__attribute__((noinline)) static void strip(const Pass& pass, const Panels& panels, i64 row,
                                            i64 rows) {
  constexpr int WIDTH = VECTORS * LANES;
  const Product& p = pass.p;
  const float* a[ROWS];
  i64 offsets[ROWS];
  UNROLLED for (int i = 0; i < ROWS; ++i) {
    a[i] = pass.a + p.a.rows.at[row + least(i, rows - 1)];
    offsets[i] = p.c.rows.at[row + least(i, rows - 1)];
  }
  const bool adds = pass.adds, relu = pass.relu, accumulate = p.accumulate;
  const float *const bias = pass.bias, *const gate = pass.gate, *panel = panels.b;
  const bool plain_bias = !bias || (p.bias.row_stride == 0 && p.bias.column_stride == 1);
  const i64 pitch = panels.pitch, end = panels.column + panels.columns;

  for (i64 column = panels.column; column < end; column += WIDTH, panel += panels.stride) {
    Vector sums[ROWS][VECTORS];
    EACH_SUM(sum = Vector{})
    const float* b = panel;
#pragma GCC unroll 4
    for (const i64 *k = pass.shared, *last = k + pass.depth; k < last; ++k, b += pitch) {
      Vector factors[VECTORS];
      UNROLLED for (int v = 0; v < VECTORS; ++v) factors[v] = load(b + v * LANES);
      EACH_SUM(sum += a[i][*k] * factors[v])
    }

    if (column + WIDTH > end || !plain_bias || !p.c.columns.adjacent(column, WIDTH)) {
      float spilled[ROWS * WIDTH];
      EACH_SUM(store(spilled + i * WIDTH + j, sum))
      finish_singly(pass, spilled, WIDTH, row, rows, column, least(WIDTH, end - column));
      continue;
    }
    const i64 across = p.c.columns.at[column];
    float* const c = pass.c + across;
    if (accumulate) {  // one row after the other, for they may overlap
      EACH_SUM(if (i < rows) store(c + at, load(c + at) + sum))
      continue;
    }
    if (adds) EACH_SUM(sum += load(c + at))
    if (bias) EACH_SUM(sum += load(bias + column + j))
    if (relu) EACH_SUM(sum = sum < 0 ? Vector{} : sum)
    if (gate) EACH_SUM(sum = load(gate + across + at) <= 0 ? Vector{} : sum)
    EACH_SUM(store(c + at, sum))
  }
}

// The total of each of four vectors.
INLINE Four totals(const Vector* x) {
  Four q[4];
  UNROLLED for (int i = 0; i < 4; ++i) q[i] = quarters(x[i], PLUS);
  const auto pairs = [](Four a, Four b) {
    return Four{a[0], a[2], b[0], b[2]} + Four{a[1], a[3], b[1], b[3]};
  };
  return pairs(pairs(q[0], q[1]), pairs(q[2], q[3]));
}

// For a head of a few outputs, whose tiles would be nearly all padding: sums along the rows of A.
static void dot_products(const Pass& pass, const float* b, float* packed) {
  constexpr int ROWS = 8, FINISHED = 32 * ROWS;
  const Product& p = pass.p;
  const i64 height = p.a.rows.size, whole = pass.depth / LANES * LANES;
  for (i64 column = 0; column < p.c.columns.size; ++column) {
    for (i64 k = 0; k < pass.depth; ++k)
      packed[k] = b[k * p.b.row_stride + column * p.b.column_stride];
    for (i64 first = 0; first < height; first += FINISHED) {
      const i64 rows = least(FINISHED, height - first);
      float all[FINISHED];
      for (i64 row = 0; row < rows; row += ROWS) {
        const float* a[ROWS];
        Vector sums[ROWS];
        UNROLLED for (int i = 0; i < ROWS; ++i) {
          a[i] = pass.a + *pass.shared + p.a.rows.at[first + least(row + i, rows - 1)];
          sums[i] = Vector{};
        }
        for (i64 k = 0; k < whole; k += LANES)
          UNROLLED for (int i = 0; i < ROWS; ++i) sums[i] += load(a[i] + k) * load(packed + k);
        UNROLLED for (int i = 0; i < ROWS; i += 4)
          *reinterpret_cast<Four*>(all + row + i) = totals(sums + i);
        for (i64 k = whole; k < pass.depth; ++k)
          UNROLLED for (int i = 0; i < ROWS; ++i) all[row + i] += a[i][k] * packed[k];
      }
      finish_singly(pass, all, 1, first, rows, column, 1);
    }
  }
}

// Copies a block of B into panels of PANEL columns, each of which a tile reads straight through.
// A spare row after each keeps them from all falling on the same sets of the cache.
static void pack(float* to, const float* b, const Strided& layout, i64 depth, i64 breadth) {
  const i64 down = layout.row_stride, across = layout.column_stride, spaced = depth + 1;
  const i64 whole = across == 1 ? breadth / PANEL * PANEL : 0;
  for (i64 k = 0; whole && k < depth; ++k)
    for (i64 j = 0; j < whole; j += PANEL) {
      __builtin_prefetch(b + (k + 4) * down + j);
      UNROLLED for (int v = 0; v < PANEL; v += LANES)
        store(to + j * spaced + k * PANEL + v, load(b + k * down + j + v));
    }
  for (i64 j = whole; j < breadth; j += PANEL) {
    const i64 columns = least(PANEL, breadth - j);
    if (columns < PANEL) __builtin_memset(to + j * spaced, 0, depth * PANEL * sizeof(float));
    copy_block(to + j * spaced, PANEL, b + j * across, down, across, depth, columns);
  }
}

static void sweep(const Pass& pass, const Panels& all) {
  const i64 height = pass.p.a.rows.size;
  const i64 rest = all.columns % PANEL <= LANES ? all.columns % PANEL : 0;
  Panels wide = all, narrow = all;
  wide.columns -= rest;
  narrow.b += wide.columns / PANEL * all.stride;
  narrow.column += wide.columns;
  narrow.columns = rest;
  for (i64 row = 0, rows; row < height; row += rows) {
    const i64 left = height - row;
    rows = left == 7 || left == 8 ? 4 : least(6, left);
    if (wide.columns) (rows > 4 ? strip<6, WIDE> : strip<4, WIDE>)(pass, wide, row, rows);
    if (rest) strip<6, 1>(pass, narrow, row, rows);
  }
}

static void multiply(const Pass& pass, const float* b, float* packed) {
  const Product& p = pass.p;
  const i64 width = p.c.columns.size, pitch = p.b.row_stride;
  i64 column = 0;
  if (p.method == IN_PLACE) {
    if (p.a.rows.size == 1) {
      column = width / (8 * LANES) * (8 * LANES);
      strip<1, 8>(pass, {b, pitch, 8 * LANES, 0, column}, 0, 1);
    }
    const i64 whole = (width - column) / PANEL * PANEL;
    sweep(pass, {b + column, pitch, PANEL, column, whole});
    column += whole;
  }
  for (const i64 most = PACKED / (p.depth + 1) / PANEL * PANEL; column < width; column += most) {
    const i64 columns = least(most, width - column);
    pack(packed, b + column * p.b.column_stride, p.b, pass.depth, columns);
    sweep(pass, {packed, PANEL, PANEL * (pass.depth + 1), column, columns});
  }
}

EXPORT bool product(const Product& p) {
  alignas(64) float packed[PACKED];
  const i64 shared = p.a.columns.size;
  for (i64 n = 0; n < p.batches; ++n)
    for (i64 k = 0; k < shared; k += p.depth) {
      const bool last = k + p.depth >= shared;
      const Pass pass{p,
                      p.a.data + n * p.a.batch_stride,
                      last && p.bias.data ? p.bias.data + n * p.bias.batch_stride : nullptr,
                      last && p.gate ? p.gate + n * p.c.batch_stride : nullptr,
                      p.c.data + n * p.c.batch_stride,
                      p.a.columns.at + k,
                      least(p.depth, shared - k),
                      k > 0 || p.accumulate,
                      last && p.relu};
      const float* b = p.b.data + n * p.b.batch_stride + k * p.b.row_stride;
      (p.method == DOT_PRODUCTS ? dot_products : multiply)(pass, b, packed);
    }
  return true;
}
