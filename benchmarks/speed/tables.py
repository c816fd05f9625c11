"""Results as Markdown."""

from collections.abc import Sequence
from statistics import median

from benchmarks.speed.cases import FLOOR, OURS, RELEASED, SB3, SBX
from benchmarks.speed.checkouts import RELEASE
from benchmarks.speed.race import Result

# On a shared core the scheduler favours short turns, and the fastest contender has the shortest.
MIN_SHARE_OF_THE_CORE = 0.9


def milliseconds(result: Result, name: str) -> list[float]:
    """The time for one step of one seed, in each round."""
    seeds = result["seeds"] if name in (OURS, RELEASED) else 1
    return [1000 * turn["seconds"] / turn["steps"] / seeds for turn in result["turns"][name]]


def ratios(result: Result, over: str, under: str) -> list[float]:
    """Ratios are taken within each round, so that drift in the machine's speed cancels."""
    pairs = zip(milliseconds(result, over), milliseconds(result, under), strict=True)
    return [above / below for above, below in pairs]


def verdict(result: Result, peer: str) -> str:
    target = result["targets"].get(peer)
    if peer not in result["turns"]:
        return "" if peer not in result["targets"] else "skipped"
    each = ratios(result, peer, OURS)
    if target is None:
        return _spread(each)
    return f"{_spread(each)}, {target:.3g}x {_met(median(each) >= target)}"


def against_goal(result: Result) -> list[str]:
    """The measured ratio, and the verdicts on the minimum and on the aim."""
    goal = result["goal"]
    if goal["against"] not in result["turns"]:
        return ["skipped", "", ""]
    bounds = (goal["minimum"], goal["aim"])
    if goal["against"] == FLOOR:
        each = ratios(result, OURS, FLOOR)
        verdicts = [f"within {most:g}x {_met(median(each) <= most)}" for most in bounds]
        return [f"{_spread(each)} the floor", *verdicts]
    each = ratios(result, goal["against"], OURS)
    return [_spread(each), *(f"{least:g}x {_met(median(each) >= least)}" for least in bounds)]


def summary(result: Result) -> str:
    if _is_search(result):
        return ", ".join(f"{name} {_seconds(result, name)} s" for name in result["turns"])
    return ", ".join(f"{name} {_time(result, name)} ms" for name in result["turns"])


def report(results: Sequence[Result]) -> str:
    parts = []
    if sliced := [result for result in results if not _is_search(result)]:
        parts += [
            "Milliseconds for a step of one seed, and our speed-up: medians (range) of the rounds.",
            _speeds(sliced),
            "The floor: an update's matrix products at the measured rate, and the environment.",
            _floors(sliced),
            "Compiling from an empty cache, and peak memory with the replay as full as it got.",
            _costs(sliced),
        ]
    if searches := list(filter(_is_search, results)):
        parts += ["Seconds for a whole `tuner run`, from an empty cache.", _searches(searches)]
    if with_goals := [result for result in results if result["goal"]]:
        parts += [f"The goals, beside commit {RELEASE} or the floor.", _goals(with_goals)]
    parts.append("\n".join(note for result in results for note in notes(result)))
    return "\n\n".join(part for part in parts if part)


def _goals(results: Sequence[Result]) -> str:
    rows = [
        [result["title"], *against_goal(result), *(_speed_up(result, peer) for peer in (SB3, SBX))]
        for result in results
    ]
    return _table(["case", "measured", "at least", "aim", f"against {SB3}", f"against {SBX}"], rows)


def _searches(results: Sequence[Result]) -> str:
    rows = [
        [one["title"], _seconds(one, OURS), _seconds(one, RELEASED), verdict(one, RELEASED)]
        for one in results
    ]
    return _table(["case", OURS, RELEASED, f"against {RELEASED}"], rows)


def _speeds(results: Sequence[Result]) -> str:
    peers = list(dict.fromkeys(peer for result in results for peer in result["targets"]))
    timed = [OURS, *peers, FLOOR]
    rows = [
        [
            result["title"],
            *(_time(result, name) for name in timed),
            *(verdict(result, peer) for peer in peers),
            f"{median(ratios(result, OURS, FLOOR)):.2f}",
        ]
        for result in results
    ]
    return _table(["case", *timed, *(f"against {peer}" for peer in peers), "ours / floor"], rows)


def _floors(results: Sequence[Result]) -> str:
    rows = []
    for result in results:
        turns = result["turns"][FLOOR]
        rate = median(turn["flops_a_second"] for turn in turns)
        env = median(turn["env_seconds"] / turn["steps"] for turn in turns)
        flops = turns[0]["flops_an_update"]
        rows.append(
            [result["case"], f"{flops / 1e6:,.1f}", f"{rate / 1e9:,.0f}", f"{1000 * env:.3f}"]
        )
    return _table(["case", "MFLOP an update", "GFLOP/s", "environment, ms a step"], rows)


def _costs(results: Sequence[Result]) -> str:
    names = list(dict.fromkeys(name for result in results for name in result["costs"]))
    rows = [[result["case"], *(_cost(result, name) for name in names)] for result in results]
    return _table(["case", *names], rows)


def _cost(result: Result, name: str) -> str:
    if (costs := result["costs"].get(name)) is None:
        return ""
    text = f"{costs['compile_seconds']:.1f} s, {costs['peak_bytes'] / 2**20:,.0f} MiB"
    if costs["device_bytes"] is None:
        return text
    return f"{text}, {costs['device_bytes'] / 2**20:,.0f} MiB on the GPU"


def notes(result: Result) -> list[str]:
    """Warnings about a row's reliability."""
    if _is_search(result):
        return [f"- {result['case']}, {name}: Ran uncompiled." for name in result["uncompiled"]]
    lines = []
    for name, costs in result["costs"].items():
        own, turns = list(costs["notices"]), result["turns"][name]
        if late := sum(turn["compile_seconds"] for turn in turns):
            own.append(f"Compiled for {late:.3g} s while it was timed.")
        share = median(turn["cpu_seconds"] / turn["seconds"] for turn in turns)
        if share < MIN_SHARE_OF_THE_CORE:
            own.append(f"Had only {share:.0%} of the core. Measure again on a quiet machine.")
        lines += [f"- {result['case']}, {name}: {note}" for note in own]
    return lines


def _is_search(result: Result) -> bool:
    return "costs" not in result


def _spread(each: Sequence[float]) -> str:
    return f"{median(each):.2f}x" + f" ({min(each):.2f} to {max(each):.2f})" * (len(each) > 1)


def _met(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def _speed_up(result: Result, peer: str) -> str:
    return f"{median(ratios(result, peer, OURS)):.1f}x" if peer in result["turns"] else ""


def _seconds(result: Result, name: str) -> str:
    turns = result["turns"].get(name)
    return f"{median(turn['seconds'] for turn in turns):.1f}" if turns else ""


def _time(result: Result, name: str) -> str:
    return f"{median(milliseconds(result, name)):.3f}" if name in result["turns"] else ""


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
