"""The app layer never prints, exits, handles signals or stays in another directory."""

import ast

import pytest

from paths import ROOT
from tuner.cli import app

APP = ROOT / "tuner" / "app"
FORBIDDEN = {
    *("print", "input", "exit", "quit", "SystemExit", "typer", "click", "rich", "signal.signal"),
    *("signal.alarm", "sys.exit", "sys.stdout", "sys.stderr", "os._exit", "os.chdir"),
}


def violations(source):
    used = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Name | ast.Attribute):
            used.add(ast.unparse(node))
        elif isinstance(node, ast.Import):
            used.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            used.add(str(node.module).partition(".")[0])
            used.update(f"{node.module}.{alias.name}" for alias in node.names)
    return used & FORBIDDEN


def test_no_module_breaks_the_rule():
    found = {str(path): violations(path.read_text()) for path in APP.rglob("*.py")}
    assert found
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "source",
    [
        "pack(print)",
        "import typer.main",
        "from sys import exit",
        "signal.signal(2, f)",
        "os.chdir(a)",
    ],
)
def test_a_violation_is_found(source):
    assert violations(source)


def test_each_command_has_a_module():
    commands = {one.name for one in app.registered_commands}
    modules = {path.stem.rstrip("_") for path in APP.glob("*.py")}
    assert commands - modules == {"ui"}  # a second front end, like the command line
