"""The command line."""

import argparse
import json
import math
import sys
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import speed
from benchmarks.speed import cases, machine, race, tables
from benchmarks.speed.worker import Failed


def main(argv: list[str] | None = None) -> int:
    """Fails if a case could not be measured. A missed target is a result like any other."""
    arguments = _parse(argv)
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


def _measure(case: cases.Case, arguments: argparse.Namespace) -> race.Result | None:
    if absent := race.missing(cases.OURS, case):
        _say(f"{case.name}: skipped; not installed: {', '.join(absent)}")
        return None
    peers = []
    for peer in case.peers:
        if peer in arguments.without:
            continue
        if absent := race.missing(peer, case):
            _say(f"{case.name}: {peer} is skipped; not installed: {', '.join(absent)}")
        else:
            peers.append(peer)
    return race.run(
        case, peers, arguments.device, arguments.core, arguments.rounds, arguments.slice
    )


def _parse(argv: list[str] | None) -> argparse.Namespace:
    cores = machine.cores()
    names = dict.fromkeys(case.name for case in cases.GPU_TABLE + cases.GENERAL)
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed",
        description=speed.__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("cases", nargs="*", default=["table"], help=f"table, general, all, {', '.join(names)}")
    add("--device", choices=("cpu", "cuda"), default="cpu", help="where to train")
    add("--core", type=int, default=max(cores, default=None), help="the core that all share")
    add("--rounds", type=int, default=9, help="turns for each contender")
    add("--slice", type=float, default=1.0, help="seconds in the slowest contender's turn")
    add("--without", action="append", default=[], choices=(cases.SB3, cases.SBX), help="skip it")
    add("--results", type=Path, default=Path("runs/speed.jsonl"), help="gets a line for each case")
    arguments = parser.parse_args(argv)
    try:
        arguments.cases = cases.select(arguments.cases, arguments.device)
    except ValueError as error:
        parser.error(str(error))
    if arguments.rounds < 1 or not 0 < arguments.slice < math.inf:
        parser.error("--rounds and --slice must be positive")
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
