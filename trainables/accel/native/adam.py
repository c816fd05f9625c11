"""Finds Adam's step among a program's formulas, and replaces it with one formula."""

from collections import Counter

from trainables.accel.native.instructions import Instruction, Pointwise, Step, touched
from trainables.accel.native.views import Buffer, View

# Each is a formula, its result and its arguments.
STEPS = (
    "lerp mean mean gradient mean_share",
    "mul square square square_kept",
    "addcmul square square gradient gradient square_share",
    "sqrt root square",
    "add root root eps eps_gain",
    "div step mean root",
    "addcmul weights weights step rate sign",
)
# In the order of `formula_adam`.
ARGUMENTS = (
    "mean square weights gradient mean_share square_kept square_share eps eps_gain rate sign"
)


def with_adam(program: list[Instruction]) -> list[Instruction]:
    users = Counter(buffer for instruction in program for buffer in touched(instruction))
    fused, position = [], 0
    while position < len(program):
        adam = _as_adam(program[position : position + len(STEPS)], users)
        fused.append(adam or program[position])
        position += len(STEPS) if adam else 1
    return fused


def _as_adam(instructions: list[Instruction], users: Counter[Buffer]) -> Pointwise | None:
    steps = [one.steps[0] for one in instructions if isinstance(one, Pointwise)]
    if [step.formula for step in steps] != [line.split()[0] for line in STEPS]:
        return None
    named: dict[str, View] = {}
    for step, line in zip(steps, STEPS, strict=True):
        for name, view in zip(line.split()[1:], (step.out, *step.inputs), strict=True):
            if named.setdefault(name, view) != view:
                return None
    inside = Counter(buffer for instruction in instructions for buffer in touched(instruction))
    dropped = (named["root"].buffer, named["step"].buffer)
    if not all(buffer.temporary and users[buffer] == inside[buffer] for buffer in dropped):
        return None
    names = Counter(view.buffer for view in named.values())
    if any(names[step.out.buffer] > 1 for step in steps):
        return None
    arguments = [named[name] for name in ARGUMENTS.split()]
    return Pointwise([Step("adam", named["weights"], arguments, updated=2)])
