"""Runs the tutorial, and rewrites its output and its picture. Run it with `make tutorial`.

A code block that starts with `# NAME.yaml` or `# NAME.py` is saved as that file. In a `console`
block, each `$` line is run, and its output replaces the lines below it. Where those have a `...`
line, as many lines are kept before and after it as there were.
"""

import base64
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

DOCS = Path(__file__).parent.absolute()
PAGE = DOCS / "tutorial.md"
FILE = re.compile(r"^```\w+\n(# (\w+\.(?:yaml|py))\n.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ([^\n]+)\n(.*?)(?=^\$ |^```)", re.MULTILINE | re.DOTALL)


def abridged(output: str, shown: str) -> str:
    lines = [line.rstrip() for line in output.splitlines()]
    before, dots, after = shown.partition("...\n")
    if dots:
        lines[before.count("\n") : len(lines) - after.count("\n")] = ["..."]
    return "".join(f"{line}\n" for line in lines)


def follow(text: str, run: Callable[[list[str]], str]) -> str:
    """Follows the tutorial in the working directory, and returns it with what `run` returned."""
    for content, name in FILE.findall(text):
        Path(name).write_text(content)
    return COMMAND.sub(lambda m: f"$ {m[1]}\n{abridged(run(shlex.split(m[1])), m[2])}", text)


def run_in_child(command: list[str]) -> str:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = os.environ | {"PATH": path, "COLUMNS": "100", "PYTHONUNBUFFERED": "1"}
    output = subprocess.check_output(command, env=variables, stderr=subprocess.STDOUT, text=True)
    return output.replace(f"{Path.cwd()}/", "")


def photograph(report: Path, picture: Path) -> None:
    """Saves the report's heading and verdict."""
    sys.path.append(str(DOCS.parent / "tests/support"))
    from reported import chromium, visit

    with chromium(Path.cwd() / "browser") as browser:
        browser.set_window_size(1280, 1000)
        visit(browser, report)
        bottom = browser.find_element("id", "verdict").rect
        clip = {"x": 0, "y": 0, "width": 1265, "height": bottom["y"] + bottom["height"] + 16}
        shot = browser.execute_cdp_cmd("Page.captureScreenshot", {"clip": clip | {"scale": 1}})
    picture.write_bytes(base64.b64decode(shot["data"]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        PAGE.write_text(follow(PAGE.read_text(), run_in_child))
        photograph(Path(folder, "runs/study/report.html"), DOCS / "images/report.png")
