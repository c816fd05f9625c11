// What all kernels share. No standard header is included, since they are slow to compile.
#pragma once

using i64 = __INT64_TYPE__;

#if defined(FORCED_LANES)  // for tests: the compiler makes vectors of any width out of those it has
constexpr int LANES = FORCED_LANES;
#elif defined(__AVX512F__)
constexpr int LANES = 16;
#elif defined(__AVX__)
constexpr int LANES = 8;
#else
constexpr int LANES = 4;
#endif

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef unsigned Words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));

#define EXPORT extern "C" __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

INLINE Vector load(const float* from) { return *reinterpret_cast<const Vector*>(from); }
INLINE void store(float* to, Vector value) { *reinterpret_cast<Vector*>(to) = value; }

// Joins the lanes of a vector of any type into four, and those into one.
template <class Lanes, class Join>
INLINE auto quarters(Lanes x, Join join) {
  typedef decltype(+x[0]) Quad __attribute__((vector_size(16)));
  Quad all = {x[0], x[1], x[2], x[3]};
  UNROLLED for (int i = 4; i < LANES; i += 4)
    all = join(all, Quad{x[i], x[i + 1], x[i + 2], x[i + 3]});
  return all;
}

template <class Lanes, class Join>
INLINE auto folded(Lanes x, Join join) {
  auto all = quarters(x, join);
  all = join(all, decltype(all){all[2], all[3], all[2], all[3]});
  return join(all, decltype(all){all[1], all[1], all[1], all[1]})[0];
}

constexpr auto PLUS = [](auto a, auto b) { return a + b; };
INLINE float total(Vector x) { return folded(x, PLUS); }
INLINE i64 least(i64 a, i64 b) { return a < b ? a : b; }

// Some axes of a tensor as one: the offset of each element. They are adjacent in runs of `run`.
struct Axis {
  i64 size, run;
  const i64* at;

  bool adjacent(i64 first, i64 count) const {
    return run == size ? first + count <= size : first % run + count <= run;
  }
};

// An instruction is an array of 64-bit words, laid out by `instructions.py`: a kernel's address,
// then the fields of that kernel's struct. A kernel returns false for an index out of range.
struct Instruction {
  bool (*kernel)(const void* fields);

  bool run() const { return kernel(this + 1); }
};
