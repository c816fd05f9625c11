"""Warms the contenders of one case up, then has them take turns."""

import contextlib
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import Any

from benchmarks.speed.cases import FLOOR, LEARNING_STARTS, MUJOCO, OURS, SB3, SBX, Case
from benchmarks.speed.worker import Failed, Worker, start

Turn = dict[str, float]
Result = dict[str, Any]

# JAX compiles again on a second call, when the types of the state have settled.
WARM_UP_CYCLES = 4


def missing(name: str, case: Case) -> list[str]:
    """The modules that this contender needs for this case and cannot import."""
    needs = {SB3: ["stable_baselines3"], SBX: ["sbx"]}.get(name, [])
    if needs and case.atari:
        needs.append("cv2")
    if case.env in MUJOCO:
        needs.append("mujoco")
    return [module for module in needs if find_spec(module) is None]


def run(
    case: Case, peers: Iterable[str], device: str, core: int | None, rounds: int, seconds: float
) -> Result:
    with contextlib.ExitStack() as stack:
        *contenders, floor = (
            stack.enter_context(start(name, case, device, core)) for name in (OURS, *peers, FLOOR)
        )
        steps = warm_up(case, contenders, seconds)
        floor.call("take_turn", case.cycle)
        turns = take_turns([*contenders, floor], steps, rounds)
        costs = {worker.name: worker.call("costs") for worker in contenders}
    for name in costs:
        check_work(case, name, turns[name], steps)
    return {
        "case": case.name,
        "title": case.title,
        "seeds": case.seeds,
        "targets": case.peers,
        "turns": turns,
        "costs": costs,
    }


def warm_up(case: Case, contenders: Sequence[Worker], seconds: float) -> int:
    """Gets past compiling, and returns the steps that take the slowest about `seconds`."""
    for worker in contenders:
        worker.call("take_turn", (LEARNING_STARTS // case.cycle + 1 + WARM_UP_CYCLES) * case.cycle)
    cycles = 1
    while True:
        turns = [worker.call("take_turn", cycles * case.cycle) for worker in contenders]
        slowest: float = max(turn["seconds"] for turn in turns)
        if slowest >= seconds / 4:
            return max(1, round(cycles * seconds / slowest)) * case.cycle
        cycles *= 2


def take_turns(workers: Sequence[Worker], steps: int, rounds: int) -> dict[str, list[Turn]]:
    turns: dict[str, list[Turn]] = {worker.name: [] for worker in workers}
    for number in range(rounds):
        # Back and forth, so that a steady drift favours nobody.
        for worker in reversed(workers) if number % 2 else workers:
            turns[worker.name].append(worker.call("take_turn", steps))
    return turns


def check_work(case: Case, name: str, turns: list[Turn], steps: int) -> None:
    updates = case.updates_in(steps)
    for turn in turns:
        if (turn["steps"], turn["updates"]) != (steps, updates):
            raise Failed(
                f"{name} made {turn['updates']} updates in {turn['steps']} steps, "
                f"where every contender must make {updates} in {steps}"
            )
