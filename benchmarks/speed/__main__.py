"""The command line."""

import argparse
import json
import math
import sys
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benchmarks import speed
from benchmarks.speed import cases, checkouts, machine, race, tables, worker
from benchmarks.speed.cases import OURS, RELEASED, SB3, SBX, Case, Search
from benchmarks.speed.checkouts import RELEASE
from benchmarks.speed.worker import Failed


def main(argv: list[str] | None = None) -> int:
    """Fails if a case could not be measured. A missed target is a result like any other."""
    arguments = _parse(argv)
    with checkouts.unpacked_release() as unpacked:
        arguments.released = arguments.released or unpacked
        return _measure_all(arguments)


def _measure_all(arguments: argparse.Namespace) -> int:
    facts = machine.describe(arguments.core, arguments.gpu)
    about = {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "device": arguments.device,
        "machine": facts,
    }
    arguments.results.parent.mkdir(parents=True, exist_ok=True)
    results, failures = [], 0
    for case in arguments.cases:
        try:
            result = _measure(case, arguments)
        except Failed as error:
            _say(f"{case.name}: FAILED: {error}")
            failures += 1
            continue
        if result is not None:
            results.append(result)
            with arguments.results.open("a") as file:
                print(json.dumps(about | result), file=file)
            _say(f"{case.name}: {tables.summary(result)}")
    if results:
        print(tables.report(results), end="\n\n")
        print(", ".join(f"{key} {value}" for key, value in facts.items()))
    if failures:
        _say(f"{failures} of {len(arguments.cases)} cases FAILED; see above.")
    return 1 if failures or not results else 0


def _measure(case: Case | Search, arguments: argparse.Namespace) -> race.Result | None:
    trial = case.trial if isinstance(case, Search) else case
    if absent := race.missing(OURS, trial):
        _say(f"{case.name}: skipped; not installed: {', '.join(absent)}")
        return None
    peers = []
    for peer in case.peers:
        if peer in arguments.without:
            continue
        if peer == RELEASED and arguments.released is None:
            _say(f"{case.name}: {peer} is skipped; git has no commit {RELEASE}. Give --released.")
        elif absent := race.missing(peer, trial):
            _say(f"{case.name}: {peer} is skipped; not installed: {', '.join(absent)}")
        else:
            peers.append(peer)
    if isinstance(case, Search):
        from benchmarks.speed import search  # here, as the release's worker imports this module

        case = replace(
            case, trials=arguments.trials or case.trials, steps=arguments.steps or case.steps
        )
        code = {OURS: checkouts.ROOT} | dict.fromkeys(peers, arguments.released)
        return search.run(case, code, arguments.search_rounds)
    start = partial(
        worker.start,
        case=case,
        device=arguments.device,
        core=arguments.core,
        release=arguments.released,
    )
    return race.run(case, peers, start, arguments.rounds, arguments.slice)


def _parse(argv: list[str] | None) -> argparse.Namespace:
    cores = machine.cores()
    groups = cases.groups("cpu")
    names = dict.fromkeys([*groups, *groups["all"], *cases.groups("cuda")["all"]])
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed",
        description=speed.__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("cases", nargs="*", default=["table"], help=", ".join(names))
    add("--device", choices=("cpu", "cuda"), default="cpu", help="where to train")
    add("--core", type=int, default=max(cores, default=None), help="the core that all share")
    add("--rounds", type=int, default=9, help="turns for each contender")
    add("--slice", type=float, default=1.0, help="seconds in the slowest contender's turn")
    add("--without", action="append", default=[], choices=(RELEASED, SB3, SBX), help="skip it")
    add("--released", type=Path, help=f"a folder with commit {RELEASE}, in place of git's")
    add("--search-rounds", type=int, default=1, help="whole searches for each contender")
    add("--trials", type=int, help="in a search, in place of the case's own")
    add("--steps", type=int, help="in a search's trial, in place of the case's own")
    add("--results", type=Path, default=Path("runs/speed.jsonl"), help="gets a line for each case")
    arguments = parser.parse_args(argv)
    try:
        arguments.cases = cases.select(arguments.cases, arguments.device)
    except ValueError as error:
        parser.error(str(error))
    for name in ("rounds", "slice", "search_rounds", "trials", "steps"):
        if (value := getattr(arguments, name)) is not None and not 0 < value < math.inf:
            parser.error(f"--{name.replace('_', '-')} must be positive")
    if arguments.released:
        arguments.released = arguments.released.resolve()
        if not checkouts.holds_the_release(arguments.released):
            parser.error(f"--released: {arguments.released} does not hold commit {RELEASE}")
    if arguments.core is not None and arguments.core not in cores:
        parser.error(f"--core must be one that this process can be pinned to: {cores}")
    arguments.gpu = machine.gpu() if arguments.device == "cuda" else None
    if arguments.device == "cuda" and arguments.gpu is None:
        parser.error("--device cuda: PyTorch finds no GPU")
    return arguments


def _say(line: str) -> None:
    print(line, file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
