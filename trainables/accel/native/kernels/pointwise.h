// A chain of elementwise formulas, taken through a block at a time so that it stays in the cache.
#pragma once
#include "common.h"
#include "copy.h"
#include "formulas.h"

constexpr int MAX_OPERANDS = 24, MAX_AXES = 6;  // as in instructions.py
constexpr int LARGE = 32768;

enum Type : i64 { FLOAT, BYTE, INTEGER };

struct Operand {
  char* data;
  Type type;
  i64 loaded, stored;      // neither, for a value that only passes from one formula to the next
  i64 strides[MAX_AXES];  // in bytes, innermost first
};

struct Step {
  void (*formula)(i64 size, float* const* blocks, const i64* named);
  const i64* named;
};

struct Pointwise {
  i64 sizes[MAX_AXES];
  i64 n_operands;
  const Operand* operands;
  i64 n_steps;
  const Step* steps;
};

// Compilers turn a list of all lanes into one instruction, but not a loop over them.
template <class... Lanes>
INLINE Vector widened(const unsigned char* bytes, Lanes... lanes) {
  typedef int Integers __attribute__((vector_size(4 * LANES)));
  if constexpr (sizeof...(lanes) < LANES)
    return widened(bytes, lanes..., int(bytes[sizeof...(lanes)]));
  else
    return __builtin_convertvector(Integers{lanes...}, Vector);
}

template <class T>
static void fetch(float* to, const char* from, i64 stride, i64 count) {
  i64 i = 0;
  if (stride == 0) {
    const Vector same = float(*reinterpret_cast<const T*>(from)) - Vector{};
    for (; i < count; i += LANES) store(to + i, same);
  } else if (stride == sizeof(T) && sizeof(T) == sizeof(float)) {
    return copy(to, reinterpret_cast<const float*>(from), count);
  } else if (stride == 1) {
    for (; i + LANES <= count; i += LANES)
      store(to + i, widened(reinterpret_cast<const unsigned char*>(from) + i));
  }
#pragma GCC unroll 4
  for (; i < count; ++i) to[i] = *reinterpret_cast<const T*>(from + i * stride);
}

template <class T>
static void put(char* to, const float* from, i64 stride, i64 count) {
  if (stride == sizeof(T) && sizeof(T) == sizeof(float))
    return copy(reinterpret_cast<float*>(to), from, count);
#pragma GCC unroll 4
  for (i64 i = 0; i < count; ++i) *reinterpret_cast<T*>(to + i * stride) = T(from[i]);
}

EXPORT bool pointwise(const Pointwise& p) {
  static constexpr decltype(&fetch<float>) FETCH[] = {fetch<float>, fetch<unsigned char>,
                                                      fetch<i64>};
  static constexpr decltype(&put<float>) PUT[] = {put<float>, put<unsigned char>, put<i64>};
  alignas(64) float scratch[MAX_OPERANDS][BLOCK];
  char* rows[MAX_OPERANDS];
  const char* repeated[MAX_OPERANDS];  // the single value that a scratch block is filled with
  float* blocks[MAX_OPERANDS];
  for (i64 o = 0; o < p.n_operands; ++o) rows[o] = p.operands[o].data, repeated[o] = nullptr;

  for (i64 index[MAX_AXES] = {};;) {
    for (i64 first = 0; first < p.sizes[0]; first += BLOCK) {
      const i64 count = least(BLOCK, p.sizes[0] - first);
      const i64 padded = (count + LANES - 1) / LANES * LANES;
      for (i64 o = 0; o < p.n_operands; ++o) {
        const Operand& operand = p.operands[o];
        const i64 stride = operand.strides[0];
        blocks[o] = scratch[o];
        if (!operand.data) continue;
        char* memory = rows[o] + first * stride;
        if (operand.type == FLOAT && stride == sizeof(float) && count == padded) {
          blocks[o] = reinterpret_cast<float*>(memory);
          // Formulas read one operand after another, a pattern the hardware does not see coming.
          if (p.sizes[0] > LARGE)
            for (int i = 0; i < BLOCK; i += 16) __builtin_prefetch(blocks[o] + BLOCK + i);
        } else if (operand.loaded && (stride != 0 || repeated[o] != memory)) {
          FETCH[operand.type](scratch[o], memory, stride, count);
          repeated[o] = memory;
        }
      }
      for (const Step* s = p.steps; s < p.steps + p.n_steps; ++s)
        s->formula(padded, blocks, s->named);
      for (i64 o = 0; o < p.n_operands; ++o) {
        const Operand& operand = p.operands[o];
        const i64 stride = operand.strides[0];
        if (operand.stored && blocks[o] == scratch[o])
          PUT[operand.type](rows[o] + first * stride, scratch[o], stride, count);
      }
    }
    for (int axis = 1;; ++axis) {
      if (axis == MAX_AXES) return true;
      if (p.sizes[axis] == 1) continue;
      const bool wraps = ++index[axis] == p.sizes[axis];
      const i64 move = wraps ? 1 - p.sizes[axis] : 1;
      for (i64 o = 0; o < p.n_operands; ++o) rows[o] += move * p.operands[o].strides[axis];
      if (!wraps) break;
      index[axis] = 0;
    }
  }
}
