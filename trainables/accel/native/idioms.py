"""Replaces some runs of formulas, such as Adam's step, with one formula that is faster."""

from collections import Counter
from typing import NamedTuple

from trainables.accel.native.instructions import Instruction, Pointwise, Step, touched
from trainables.accel.native.views import Buffer, View


class Idiom(NamedTuple):
    """Each line is a formula, its result and its arguments."""

    steps: list[str]
    replacement: str
    updated: int = 0


IDIOMS = (
    Idiom(
        [
            "lerp mean mean gradient mean_share",
            "mul square square kept",
            "addcmul square square gradient gradient square_share",
            "sqrt root square",
            "add root root eps eps_gain",
            "div step mean root",
            "addcmul weights weights step rate sign",
        ],
        "adam weights mean square weights gradient mean_share kept square_share eps eps_gain "
        "rate sign",
        updated=2,
    ),
    Idiom(
        ["clone images pixels", "sub images images mean mean_gain", "mul images images gain"],
        "centred images pixels mean mean_gain gain",
    ),
)


def with_idioms(program: list[Instruction]) -> list[Instruction]:
    users = Counter(buffer for instruction in program for buffer in touched(instruction))
    program = list(program)
    for idiom in IDIOMS:
        for start in reversed(range(len(program))):
            run = slice(start, start + len(idiom.steps))
            if step := _matched(idiom, program[run], users):
                program[run] = [Pointwise([step])]
    return program


def _matched(idiom: Idiom, run: list[Instruction], users: Counter[Buffer]) -> Step | None:
    steps = [one.steps[0] for one in run if isinstance(one, Pointwise)]
    if [step.formula for step in steps] != [line.partition(" ")[0] for line in idiom.steps]:
        return None
    named: dict[str, View] = {}
    for step, line in zip(steps, idiom.steps, strict=True):
        for name, view in zip(line.split()[1:], (step.out, *step.inputs), strict=True):
            if named.setdefault(name, view) != view:
                return None
    formula, out, *inputs = idiom.replacement.split()
    inside = Counter(buffer for instruction in run for buffer in touched(instruction))
    dropped = [view.buffer for name, view in named.items() if name not in (out, *inputs)]
    if not all(buffer.temporary and users[buffer] == inside[buffer] for buffer in dropped):
        return None
    names = Counter(view.buffer for view in named.values())
    if any(names[step.out.buffer] > 1 for step in steps):
        return None
    return Step(formula, named[out], [named[name] for name in inputs], idiom.updated)
