"""Warms the contenders of one case up, then has them take turns."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from importlib.util import find_spec
from typing import Any, Protocol

from benchmarks.speed.cases import FLOOR, MUJOCO, OURS, RELEASED, SB3, SBX, Case, Search
from benchmarks.speed.worker import Failed, Worker

Turn = dict[str, float]
Result = dict[str, Any]

# JAX compiles again on a second call, when the types of the state have settled.
WARM_UP_CYCLES = 4


class Runner(Protocol):
    name: str

    def take_turn(self, steps: int) -> Turn: ...


def missing(name: str, case: Case) -> list[str]:
    """The modules that this contender needs for this case and cannot import."""
    needs = {SB3: ["stable_baselines3"], SBX: ["sbx"]}.get(name, [])
    if needs and case.atari:
        needs.append("cv2")
    if case.env in MUJOCO:
        needs.append("mujoco")
    return [module for module in needs if find_spec(module) is None]


def run(
    case: Case,
    peers: Iterable[str],
    start: Callable[[str], AbstractContextManager[Worker]],
    rounds: int,
    seconds: float,
) -> Result:
    with ExitStack() as stack:
        contenders = {name: stack.enter_context(start(name)) for name in (OURS, *peers)}
        floor = stack.enter_context(start(FLOOR))
        if RELEASED in contenders:
            check_params(contenders[OURS].call("params"), contenders[RELEASED].call("params"))
        steps = warm_up(case, list(contenders.values()), seconds)
        floor.take_turn(case.cycle)
        turns = take_turns([*contenders.values(), floor], steps, rounds)
        costs = {name: worker.call("costs") for name, worker in contenders.items()}
    for name in costs:
        check_work(case, name, turns[name], steps)
    return result(case, turns) | {"costs": costs}


def result(case: Case | Search, turns: dict[str, list[Turn]]) -> Result:
    return {
        "case": case.name,
        "title": case.title,
        "seeds": case.seeds,
        "targets": case.peers,
        "goal": case.goal and case.goal._asdict(),
        "turns": turns,
    }


def warm_up(case: Case, contenders: Sequence[Runner], seconds: float) -> int:
    """Gets past compiling, and returns the steps that take the slowest about `seconds`."""
    for worker in contenders:
        worker.take_turn((case.learning_starts // case.cycle + 1 + WARM_UP_CYCLES) * case.cycle)
    cycles = 1
    while True:
        turns = [worker.take_turn(cycles * case.cycle) for worker in contenders]
        slowest: float = max(turn["seconds"] for turn in turns)
        if slowest >= seconds / 4:
            return max(1, round(cycles * seconds / slowest)) * case.cycle
        cycles *= 2


def take_turns(workers: Sequence[Runner], steps: int, rounds: int) -> dict[str, list[Turn]]:
    turns: dict[str, list[Turn]] = {worker.name: [] for worker in workers}
    for number in range(rounds):
        # Back and forth, so that a steady drift favours nobody.
        for worker in reversed(workers) if number % 2 else workers:
            turns[worker.name].append(worker.take_turn(steps))
    return turns


def check_work(case: Case, name: str, turns: list[Turn], steps: int) -> None:
    updates = case.updates_in(steps)
    for turn in turns:
        if (turn["steps"], turn["updates"]) != (steps, updates):
            raise Failed(
                f"{name} made {turn['updates']} updates in {turn['steps']} steps, "
                f"where every contender must make {updates} in {steps}"
            )


def check_params(ours: dict[str, Any], released: dict[str, Any]) -> None:
    """A default that has changed since the release, or another draw, would be other work."""
    for key in sorted(ours.keys() & released.keys()):
        if ours[key] != released[key]:
            raise Failed(f"{key} is {ours[key]} for us, and {released[key]} for the release")
