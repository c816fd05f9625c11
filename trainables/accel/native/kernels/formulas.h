// Elementwise operations. Each has the name of ATen's, whose arguments are a, b, c and d in order,
// so one line here compiles one more operation. All propagate NaN as PyTorch does.
#pragma once
#include "common.h"

constexpr int BLOCK = 256;  // the most elements that a formula is given
constexpr float LN2_HIGH = 0.693359375f, LN2_LOW = -2.12194440e-4f;

INLINE float at_least(float x, float low) { return x < low || low != low ? low : x; }
INLINE float at_most(float x, float high) { return x > high || high != high ? high : x; }

// exp(x) - `less`, to about an ulp. The C library's would keep a loop from being vectorised.
INLINE float exp_less(float x, float less) {
  constexpr float ROUNDER = 1.5f * (1 << 23);  // adding it leaves an integer in the low bits
  constexpr float LOWEST = -86.5f;
  float bounded = at_most(at_least(x, LOWEST), 89.f);
  float rounded = bounded * 1.44269504f + ROUNDER, twos = rounded - ROUNDER;
  float r = bounded - twos * LN2_HIGH - twos * LN2_LOW;
  float tail = 1 / 24.f + r * (1 / 120.f + r * (1 / 720.f + r * (1 / 5040.f)));
  float series = r + r * r * (1 / 2.f + r * (1 / 6.f + r * tail));
  // Half of the power of two, as the whole would overflow before the result does.
  float half = __builtin_bit_cast(float, (__builtin_bit_cast(unsigned, rounded) + 126) << 23);
  return x < LOWEST ? -less : 2 * (half * series + (half - less / 2));
}

INLINE float exp_of(float x) { return exp_less(x, 0); }

// The logarithm of a positive, normal and finite number, to about an ulp.
INLINE float log_of_normal(float x) {
  constexpr int ROOT_OF_HALF = 0x3f3504f3;
  const int bits = __builtin_bit_cast(int, x), twos = (bits - ROOT_OF_HALF) >> 23;
  float f = __builtin_bit_cast(float, unsigned(bits) - (unsigned(twos) << 23)) - 1;
  float s = f / (2 + f), z = s * s;  // log(1 + f) is 2 atanh(s), and 2 s is f - s f
  float series = z * (2 / 3.f + z * (2 / 5.f + z * (2 / 7.f + z * (2 / 9.f))));
  return twos * LN2_HIGH + (f - (s * (f - series) - twos * LN2_LOW));
}

INLINE float log_of(float x) {
  const bool tiny = x < 0x1p-126f;
  float result = log_of_normal(tiny ? x * 0x1p24f : x) - (tiny ? 24 * 0.693147181f : 0);
  result = x > 0 ? result : x == 0 ? -__builtin_inff() : __builtin_nanf("");
  return x == __builtin_inff() ? x : result;
}

// log(1 + x), for an x that is not negative. The second term is what the sum rounded off.
INLINE float log_above_one(float x) {
  float sum = 1 + x;
  return sum < __builtin_inff() ? log_of_normal(sum) + (x - (sum - 1)) / sum : sum;
}

INLINE float sigmoid_of(float x) { return 1 / (1 + exp_of(-x)); }

INLINE float tanh_of(float x) {
  float rise = exp_less(2 * at_most(x, 20), 1);
  return rise / (rise + 2);
}

// sin(x + half * pi), where `half` is 0 or 0.5. Good to about 1e-7 for an x of up to thousands.
INLINE float wave(float x, float half) {
  constexpr float ROUNDER = 1.5f * (1 << 23);
  constexpr float PI_HIGH = 3.140625f, PI_MIDDLE = 9.67502594e-4f, PI_LOW = 1.50995799e-7f;
  float rounded = (x * 0.318309886f + half) + ROUNDER, turns = (rounded - ROUNDER) - half;
  float r = x - turns * PI_HIGH - turns * PI_MIDDLE - turns * PI_LOW;
  r = at_most(at_least(r, -1.6f), 1.6f);
  float s = r * r, tail = -1 / 5040.f + s * (1 / 362880.f + s * (-1 / 39916800.f));
  float series = r + r * s * (-1 / 6.f + s * (1 / 120.f + s * tail));
  unsigned odd = __builtin_bit_cast(unsigned, rounded) << 31;
  return __builtin_bit_cast(float, __builtin_bit_cast(unsigned, series) ^ odd);
}

INLINE float huber(float size, float beta) {
  return size < beta ? size * size / 2 / beta : size - beta / 2;
}

INLINE float lerp_of(float from, float to, float share) {
  const bool near = __builtin_fabsf(share) < 0.5f;
  return (near ? from : to) + (near ? share : share - 1) * (to - from);
}

// `size` is a multiple of LANES, so every element is rounded by the same instructions.
#define EACH_ELEMENT _Pragma("omp simd simdlen(LANES)") for (i64 i = 0; i < (size & -LANES); ++i)

// `named` picks from `blocks` the result, and then each argument.
#define FORMULA(name, value)                                                          \
  EXPORT void formula_##name(i64 size, float* const* blocks, const i64* named) {      \
    float* const out = blocks[named[0]];                                              \
    const float *as = blocks[named[1]], *bs = blocks[named[2]];                       \
    const float *cs = blocks[named[3]], *ds = blocks[named[4]];                       \
    EACH_ELEMENT {                                                                    \
      [[maybe_unused]] const float a = as[i], b = bs[i], c = cs[i], d = ds[i];        \
      out[i] = (value);                                                               \
    }                                                                                 \
  }

FORMULA(clone, a)
FORMULA(add, a + b * c)
FORMULA(sub, a - b * c)
FORMULA(rsub, b - a * c)
FORMULA(mul, a * b)
FORMULA(div, a / b)
FORMULA(neg, -a)
FORMULA(abs, __builtin_fabsf(a))
FORMULA(sqrt, __builtin_sqrtf(a))
FORMULA(exp, exp_of(a))
FORMULA(log, log_of(a))
FORMULA(sin, wave(a, 0))
FORMULA(cos, wave(a, 0.5f))
FORMULA(addcmul, a + d * b * c)
FORMULA(lerp, lerp_of(a, b, c))
FORMULA(clamp, at_most(at_least(a, b), c))
FORMULA(where, a != 0 ? b : c)

FORMULA(eq, a == b ? 1.f : 0.f)
FORMULA(ge, a >= b ? 1.f : 0.f)
FORMULA(le, a <= b ? 1.f : 0.f)
FORMULA(logical_and, a != 0 && b != 0 ? 1.f : 0.f)

FORMULA(relu, a < 0 ? 0 : a)
FORMULA(threshold_backward, b <= c ? 0 : a)
FORMULA(leaky_relu, a > 0 ? a : a * b)
FORMULA(leaky_relu_backward, b > 0 ? a : a * c)
FORMULA(tanh, tanh_of(a))
FORMULA(tanh_backward, a * (1 - b * b))
FORMULA(sigmoid, sigmoid_of(a))
FORMULA(sigmoid_backward, a * b * (1 - b))
FORMULA(silu, a * sigmoid_of(a))
FORMULA(silu_backward, a * sigmoid_of(b) * (1 + b * (1 - sigmoid_of(b))))
FORMULA(elu, c * (a > 0 ? a : b * exp_less(a * d, 1)))
FORMULA(softplus, a * b > c ? a : log_above_one(exp_of(a * b)) / b)
FORMULA(softplus_backward, b * c > d ? a : a * sigmoid_of(b * c))

// `lower.py` picks the arguments of these.
FORMULA(unit_elu_slope, b > 0 ? a : a * exp_of(b))
FORMULA(huber, huber(__builtin_fabsf(a - b), c))
FORMULA(huber_slope, a * at_most(at_least((b - c) / d, -1), 1))

// `idioms.py` finds these.
FORMULA(centred, (a - b * c) * d)

// Adam is two loops, each of which does the rest of its work while the divider is busy. In one,
// too much would wait for the root.
EXPORT void formula_adam(i64 size, float* const* blocks, const i64* named) {
  const auto next = [&] { return blocks[*named++]; };
  float *const out = next(), *const means = next(), *const squares = next();
  const float *weights = next(), *gradient = next(), *mean_share = next(), *square_kept = next();
  const float *square_share = next(), *eps = next(), *eps_gain = next(), *rate = next();
  const float* sign = next();
  alignas(64) float roots[BLOCK];
  EACH_ELEMENT {
    const float slope = gradient[i], mean = lerp_of(means[i], slope, mean_share[i]);
    const float square = squares[i] * square_kept[i] + square_share[i] * slope * slope;
    means[i] = mean, squares[i] = square, roots[i] = __builtin_sqrtf(square);
  }
  EACH_ELEMENT {
    const float step = means[i] / (roots[i] + eps[i] * eps_gain[i]);
    out[i] = weights[i] + sign[i] * rate[i] * step;
  }
}
