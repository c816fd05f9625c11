import typer

from tuner.cli import options, printing

MARKS = {"ok": "ok", "absent": "-", "warning": "!", "problem": "X"}


def doctor(as_json: bool = options.JSON) -> None:
    """Show versions, cores, GPUs, memory and the compiler, and how to fix what is missing."""
    answer = printing.reserve_stdout(as_json)
    from tuner.app.doctor import check_installation

    findings = []
    for finding in check_installation():
        findings.append(finding)
        print(f"{MARKS[finding.state]:<3}{finding.name:<12}{finding.found}", flush=True)
        if finding.fix:
            print(f"{'':<15}{finding.fix}")
    ready = all(finding.state != "problem" for finding in findings)
    print("Ready." if ready else "Fix the lines marked X first.")
    answer({"ready": ready, "findings": [finding._asdict() for finding in findings]})
    raise typer.Exit(0 if ready else 1)
