"""The manual builds, and agrees with the code."""

import re
import runpy
import shlex

import jsonschema
import mkdocs.commands.build
import mkdocs.config
import pytest
import typer
from markdown.extensions.toc import slugify
from ruamel.yaml import YAML

from paths import ROOT
from tuner.cli import app
from tuner.study.schema.json_schema import json_schema

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def found_in(pages, pattern):
    return [(p, one) for p in pages for one in re.findall(pattern, p.read_text(), re.M | re.S)]


def test_the_site_builds_with_no_broken_link_or_anchor(tmp_path):
    config = mkdocs.config.load_config(
        str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path), strict=True
    )
    mkdocs.commands.build.build(config)


def test_the_reference_is_current():
    for page, text in runpy.run_path(ROOT / "docs/generate.py")["generated_pages"]().items():
        assert page.read_text() == text, "run: make docs"


def test_links_from_outside_the_site_lead_somewhere():
    for page, link in found_in(ROOT.glob("*.md"), r"\]\(([^):]+)\)"):
        path, _, anchor = link.partition("#")
        target = ROOT / path if path else page
        assert target.exists(), (page, link)
        if anchor:
            assert anchor in [slugify(h, "-") for _, h in found_in([target], r"^#+ ([^\n]+)")]


def test_source_files_that_are_named_exist():
    named = (
        r"(?<![\w/])((?:tuner|trainables|tests|benchmarks|examples|docs)/[a-z_/.-]*[a-z/])(?=[`\s])"
    )
    assert [
        (p.name, path) for p, path in found_in(PAGES, named) if not (ROOT / path).exists()
    ] == []


def test_commands_in_examples_have_the_options_shown():
    commands = typer.main.get_command(app).commands
    examples = found_in(PAGES, r"(?:^|^\$ |`)tuner ([a-z][^\n`]*)")
    assert examples
    for page, line in examples:
        name, *words = shlex.split(line, comments=True)
        assert name in commands, (page, line)
        known = {flag for option in commands[name].params for flag in option.opts}
        own = words[: [*words, "--"].index("--")]  # the rest is for another program
        assert {word for word in own if word.startswith("-")} <= known, (page, line)


def test_studies_in_examples_are_valid():
    validator = jsonschema.Draft7Validator(json_schema())
    examples = found_in(PAGES, r"^```yaml\n(.*?)^```")
    assert examples
    for page, text in examples:
        study = {"algorithm": "dqn", "env": "CartPole-v1", "steps": 1}
        if not validator.is_valid(study | (YAML(typ="safe").load(text) or {})):
            pytest.fail(f"{page}:\n{text}")
