// Copies blocks of matrices into the layouts that products read fastest.
#pragma once
#include "common.h"

struct Strided {
  const float* data;
  i64 batch_stride, row_stride, column_stride;

  const float* at(i64 batch, i64 row, i64 column) const {
    return data + batch * batch_stride + row * row_stride + column * column_stride;
  }
};

INLINE Four four(const float* from) { return *reinterpret_cast<const Four*>(from); }

// A square of four is transposed with shuffles that stay within 128 bits, so AVX does two at once.
#if defined(__AVX__) && __has_builtin(__builtin_shufflevector) && !defined(FORCED_LANES)
typedef float Fours __attribute__((vector_size(32), aligned(4), may_alias));
#define PICK(a, i, j, b, k, l) \
  __builtin_shufflevector(a, b, i, j, k + 8, l + 8, i + 4, j + 4, k + 12, l + 12)
INLINE Fours fours(const float* from, i64 apart) {
  return __builtin_shufflevector(four(from), four(from + apart), 0, 1, 2, 3, 4, 5, 6, 7);
}
#else
using Fours = Four;
#define PICK(a, i, j, b, k, l) (Four{a[i], a[j], b[k], b[l]})
INLINE Fours fours(const float* from, i64) { return four(from); }
#endif
constexpr int TRANSPOSED = sizeof(Fours) / sizeof(float);

// Four rows of TRANSPOSED columns, from as many rows of four.
INLINE void transpose(float* to, i64 pitch, const float* from, i64 stride) {
  Fours in[4];
  UNROLLED for (int j = 0; j < 4; ++j) in[j] = fours(from + j * stride, 4 * stride);
  const Fours a = PICK(in[0], 0, 1, in[1], 0, 1), b = PICK(in[2], 0, 1, in[3], 0, 1);
  const Fours c = PICK(in[0], 2, 3, in[1], 2, 3), d = PICK(in[2], 2, 3, in[3], 2, 3);
  *reinterpret_cast<Fours*>(to) = PICK(a, 0, 2, b, 0, 2);
  *reinterpret_cast<Fours*>(to + pitch) = PICK(a, 1, 3, b, 1, 3);
  *reinterpret_cast<Fours*>(to + 2 * pitch) = PICK(c, 0, 2, d, 0, 2);
  *reinterpret_cast<Fours*>(to + 3 * pitch) = PICK(c, 1, 3, d, 1, 3);
}

// The last vector may overlap the one before it.
INLINE void copy(float* to, const float* from, i64 count) {
  if (count < LANES) {
    for (i64 i = 0; i < least(count, LANES - 1); ++i) to[i] = from[i];
    return;
  }
  for (i64 i = 0; i < count - LANES; i += LANES) store(to + i, load(from + i));
  store(to + count - LANES, load(from + count - LANES));
}

// Copies a matrix whose strides are `down` and `across` into rows that lie `pitch` apart.
__attribute__((noinline)) static void copy_block(float* to, i64 pitch, const float* from, i64 down,
                                                 i64 across, i64 rows, i64 columns) {
  if (across == 1) {
    for (i64 i = 0; i < rows; ++i) {
      if (down > 2 * columns)  // the hardware does not see such jumps coming
        for (i64 j = 0; j < columns; j += 16) __builtin_prefetch(from + (i + 8) * down + j);
      copy(to + i * pitch, from + i * down, columns);
    }
  } else if (down == 1 && rows >= 4 && columns >= TRANSPOSED) {
    for (i64 column = 0; column < columns; column += TRANSPOSED)
      for (i64 row = 0; row < rows; row += 4) {
        const i64 i = least(row, rows - 4), j = least(column, columns - TRANSPOSED);
        transpose(to + i * pitch + j, pitch, from + i + j * across, across);
      }
  } else {
    for (i64 i = 0; i < rows; ++i)
      for (i64 j = 0; j < columns; ++j) to[i * pitch + j] = from[i * down + j * across];
  }
}
