"""How good a winner each search finds on tables of real runs, for the same budget.

    python -m benchmarks.landscapes FOLDER --searches ours random zoo

The package's docstring says how a table becomes a task. Each result is saved as it comes, and is
not measured again, so give changed code a new --results file and --compare it with the old one.

The Optuna peers need the `benchmarks` extra. DEHB's package asks for NumPy 1, though it runs on 2:
pip install --no-deps dehb && pip install ConfigSpace distributed loguru
"""

import argparse
import itertools
import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.landscapes.peers import PEERS
from benchmarks.landscapes.problem import Answer, Problem
from benchmarks.landscapes.summary import HELD_OUT, summary
from benchmarks.landscapes.table import tables_in
from benchmarks.winners import Result, Results
from trainables.common import seeding


def parse(given: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("folder", type=Path, help="of tables")
    add("--tables", nargs="+", help="their names, or `held-out` or `not-held-out`. Default: all")
    add("--runs", type=int, nargs="+", default=[10, 30, 90], help="budgets, in full runs")
    add("--repeats", type=int, default=20)
    add("--searches", nargs="+", default=["ours", "random"], choices=["ours", *PEERS])
    add(
        "--timed",
        action="store_true",
        help="make a budget the seconds of that many average runs, which must cover the reported "
        "score's seeds too. A table without timings gets a synthetic cost, from its batch size",
    )
    add("--results", type=Path, default=Path("runs/landscapes.jsonl"))
    add("--compare", type=Path, nargs="+", default=[], help="also show these files' results")
    add("--per-table", action="store_true")
    add = parser.add_argument_group("for ours").add_argument
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="as for `tuner run`")
    add("--training-return", action="store_true", help="the default objective, not eval_return")
    add("--workers", type=int, default=1, help="simulated ones, which divide a time limit")
    add("--real", action="store_true", help="use run_study and its files, which is far slower")
    arguments = parser.parse_args(given)
    found = tables_in(arguments.folder)
    groups = {"held-out": HELD_OUT, "not-held-out": [one for one in found if one not in HELD_OUT]}
    names = [name for one in arguments.tables or found for name in groups.get(one, [one])]
    if not names or {*names} - {*found}:
        parser.error(f"{arguments.folder} has these tables: {', '.join(found) or 'none'}")
    if missing := [str(path) for path in arguments.compare if not path.is_file()]:
        parser.error(f"no such file: {', '.join(missing)}")
    if arguments.real and (arguments.timed or arguments.workers > 1):
        parser.error("--real simulates no clock and no workers")
    arguments.tables = {name: found[name] for name in names}
    return arguments


def search_of(name: str, arguments: argparse.Namespace) -> tuple[str, Callable[[Problem], Answer]]:
    """Its label, which names every option that differs from the default, and the search."""
    if name in PEERS:
        return name, PEERS[name]
    from benchmarks.landscapes.ours import Ours  # the peers start sooner without PyTorch

    ours = Ours(arguments.set, arguments.training_return, arguments.workers, arguments.real)
    options = [*ours.sets, *["training return"] * ours.training_return, *["real"] * ours.real]
    options += [f"{ours.workers} workers"] * (ours.workers > 1)
    return f"{name} ({', '.join(options)})" if options else name, ours


def measure(search: Callable[[Problem], Answer], problem: Problem, case: Result) -> Result:
    landscape, started = problem.landscape, time.process_time()
    answer = search(problem)
    found = {"quality": landscape.quality(answer.winner), "trials": answer.trials}
    found |= {"spent": answer.spent, "cpu_seconds": time.process_time() - started}
    return case | found | answer.details


def main(given: Sequence[str] | None = None) -> None:
    arguments = parse(given)
    results, shown, timed = Results(arguments.results), [], arguments.timed
    searches = dict(search_of(name, arguments) for name in arguments.searches)
    cases = list(itertools.product(range(arguments.repeats), arguments.runs, arguments.tables))
    for (repeat, runs, table), (label, search) in itertools.product(cases, searches.items()):
        problem = Problem(arguments.tables[table], runs, seeding.derive(repeat, table), timed)
        case = {"search": label, "table": table, "runs": runs, "repeat": repeat, "timed": timed}
        shown.append(results.get(json.dumps(case), partial(measure, search, problem, case)))
    wanted = set(cases)
    for path in arguments.compare:
        for one in Results(path).values():
            if (one["repeat"], one["runs"], one["table"]) in wanted and one["timed"] == timed:
                if one["search"] not in PEERS:
                    shown.append(one | {"search": f"{one['search']} in {path.stem}"})
                elif one["search"] not in searches:
                    shown.append(one)
    if timed:
        problems = {name: Problem(path, 1, 0, timed) for name, path in arguments.tables.items()}
        made_up = [name for name, one in problems.items() if one.landscape.synthetic_key]
        print(
            f"Budgets are time limits. Tables with synthetic costs: {', '.join(made_up) or 'none'}."
        )
    print(summary(shown, arguments.per_table))


if __name__ == "__main__":
    main()
