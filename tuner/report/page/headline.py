"""The headline of a study's page, which claims no more than the evidence shows."""

from tuner.report.analysis.outcome import Outcome

AGAINST = {
    "better": "is better than the baseline",
    "indistinguishable": "is indistinguishable from the baseline",
    "no better": "is no better than the baseline",
}


def headline(outcome: Outcome) -> str:
    record, winner, score = outcome.record, outcome.winner, outcome.score
    running = record.state == "running"
    if winner is None or score is None:
        if not record.trials:
            return "No trial has started yet" if running else "No trial was started"
        return "No trial has a score yet" if running else "No trial has a score that can win"
    if not record.is_search:
        return f"One configuration, trained for {winner.steps:,} steps"
    who = "The baseline" if outcome.baseline_won else f"Trial {winner.id}"
    if score.basis == "provisional":
        return f"{who} leads provisionally: no trial has completed"
    if score.basis == "search":
        so_far = " so far" * (record.state != "finished")
        return f"{who} leads the search{so_far}, and is not confirmed on fresh seeds"
    if record.confirmed and record.confirmed["failed_seeds"]:
        return f"{who} wins, but is unreliable"
    if outcome.verdict is None:
        return f"{who} wins"
    if outcome.baseline_won:
        return "The baseline wins: the search found nothing better"
    return f"{who} {AGAINST[outcome.verdict]}"
