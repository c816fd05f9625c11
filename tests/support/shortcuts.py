"""A fixture for tests that load many studies of sound environments. Import it to use it."""

import json

import pytest


@pytest.fixture(autouse=True)
def shortcuts(monkeypatch):
    """Skips the forked dry run, and writes each `config.yaml` as JSON, which is YAML too."""
    monkeypatch.setattr("tuner.study.checks.preflight.find_faults", lambda *_: [])
    monkeypatch.setattr("tuner.results.files.to_yaml", json.dumps)
    monkeypatch.setattr("tuner.results.files.json_to_yaml", json.dumps)
