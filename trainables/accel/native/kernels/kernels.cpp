// Runs a recorded program.
#include "common.h"
#include "index.h"
#include "layer_norm.h"
#include "pointwise.h"
#include "product.h"
#include "reduce.h"
#include "sparse.h"
#include "stack.h"

EXPORT int lanes() { return LANES; }

EXPORT bool run(const Instruction* const* program, i64 length, i64 times) {
  for (i64 time = 0; time < times; ++time)
    for (i64 i = 0; i < length; ++i)
      if (!program[i]->run()) return false;
  return true;
}
