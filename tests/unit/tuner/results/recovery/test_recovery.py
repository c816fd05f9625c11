"""Every line of a journal is damaged in turn, and `resume` still ends as the undamaged study."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from paths import DATA
from projects import EDITS, PAID, project, stopped, tuner  # noqa: F401
from scripted import play, resumed
from shortcuts import shortcuts  # noqa: F401
from tuner.core.errors import InputError
from tuner.results import journal
from tuner.results.reader import read_record
from tuner.results.recorder import Recorder

STOPS = (200, 600, 1000)
SMALL = ("trials=5", "confirm={top: 2, seeds: 2}", "compile=false")
EVERY = int(os.environ.get("TUNER_TEST_EVERY_NTH", 43))
"""Of the pairs of a line and a kind of damage. Set it to 1 to try them all."""


def other_digit(line):
    place = list(re.finditer(rb"\d", line.partition(b', "seq"')[0]))[-1].start()
    return line[:place] + b"%d" % (int(line[place : place + 1]) % 9 + 1) + line[place + 1 :]


DAMAGES = {
    "garbled": lambda line: line[:20] + b"\xff?{" + line[23:],
    "removed": lambda line: b"",
    "zeroed": lambda line: b"\0" * len(line),
    "cut": lambda line: line[: len(line) // 2] + b"\n",
    "joined": lambda line: line[:-1],
    "other digit": other_digit,
}


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


def score(config, steps):
    noise = np.random.default_rng([config["seed"], steps]).normal()
    return -abs(config["params"]["gamma"] - 0.4) + 0.1 * noise


def gist(record):
    runs = [
        (t.config, t.searched, t.state, t.curve) for t in record.trials + record.confirmation_runs
    ]
    return record.state, runs, record.confirmed, record.best().id


def lines_of(folder):
    return (folder / journal.FILE_NAME).read_bytes().splitlines(keepends=True)


def copy_with(folder, lines, to):
    shutil.rmtree(to, ignore_errors=True)
    shutil.copytree(folder, to)
    (to / journal.FILE_NAME).write_bytes(b"".join(lines))
    return to


def damaged_in_turn(folder, to, kinds=tuple(DAMAGES), every=EVERY):
    lines = lines_of(folder)
    for index, line in enumerate(lines):
        for number, kind in enumerate(kinds):
            if (index * len(kinds) + number) % every == 0:
                damaged = [*lines[:index], DAMAGES[kind](line), *lines[index + 1 :]]
                yield f"line {index + 1} {kind}: {line[:90]}", copy_with(folder, damaged, to)


def finish(folder, score=score, stops=STOPS):
    """Returns the record, and the seeds that were trained to get there."""
    trained = set()
    if controller := resumed(folder):
        play(controller, score, lambda config, _: trained.add(config["seed"]), stops)
    return read_record(folder), trained


def check_each(whole, cases, most_trained, **playing):
    for what, folder in cases:
        damaged, read = (folder / journal.FILE_NAME).read_bytes(), read_record(folder)
        assert (folder / journal.FILE_NAME).read_bytes() == damaged
        if gist(read)[1:] != gist(whole)[1:]:
            assert "In doubt" in "".join(read.warnings), what
        record, trained = finish(folder, **playing)
        assert gist(record) == gist(whole), what
        assert len(trained) <= most_trained, what
        kept = b"".join(path.read_bytes() for path in folder.glob(f"{journal.FILE_NAME}*"))
        assert all(line in kept for line in damaged.splitlines()), what
        assert resumed(folder) is None, what


@pytest.mark.parametrize("sets", [(), ("search=random", "scheduler.pause=true", "confirm=false")])
def test_a_finished_study_is_what_it_was_after_any_line_is_damaged(new_study, tmp_path, sets):
    whole = play(new_study(*SMALL, *sets), score)
    assert {trial.state for trial in whole.trials} == {"completed", "pruned"}
    check_each(whole, damaged_in_turn(whole.folder, tmp_path / "copy"), 3 if sets else 1)


def test_a_study_that_used_its_spare_time_keeps_its_winner_and_seeds(new_study, tmp_path, clock):
    def wait(config, steps):
        clock[0] += steps / (400 if controller.record.confirmation else 100)

    controller = new_study("trials=null", "confirm=true", "time_limit=100s", "compile=false")
    whole = play(controller, score, wait)
    assert len(whole.confirmed["seeds"]) > len(whole.confirmation.publishing)
    lines = lines_of(whole.folder)
    last_run = max(n for n, line in enumerate(lines) if b'"confirmation_run"' in line)
    for index in (3, last_run, len(lines) - 2):  # a report, a spare seed and the result
        damaged = [*lines[:index], DAMAGES["garbled"](lines[index]), *lines[index + 1 :]]
        read = read_record(copy_with(whole.folder, damaged, tmp_path / "copy"))
        assert (read.best().id, read.confirmed) == (whole.best().id, whole.confirmed), index


@pytest.mark.parametrize("event", [b'"confirming"', b'"extended"'])
def test_a_confirmation_that_stands_with_an_unraced_baseline_is_recovered(
    new_study, tmp_path, clock, event
):
    def wait(config, steps):
        clock[0] += steps / (30 if config["params"]["gamma"] == 0.99 else 250)

    sets = ("trials=null", "confirm=true", "search=random", "scheduler=none", "compile=false")
    folder = play(new_study(*sets, "time_limit=300s"), score, wait).folder
    whole = play(resumed(folder, "time_limit=30s"), score, wait)
    assert (len(whole.confirmations), 0 in whole.confirmation.candidates) == (1, False)
    lines = [DAMAGES["garbled"](line) if event in line else line for line in lines_of(folder)]
    read = read_record(copy_with(folder, lines, tmp_path / "copy"))
    assert read.damage
    assert (read.confirmed, read.confirmation.baseline) == (whole.confirmed, 0)


def test_a_study_that_was_grown_and_is_stopped_goes_on_to_the_same_end(new_study, tmp_path):
    folder = play(new_study("search=random", "trials=2", "compile=false"), score).folder
    controller = resumed(folder, "trials=5")

    def interrupt(config, steps):
        if len(controller.record.trials) == 4:
            raise KeyboardInterrupt
        return score(config, steps)

    with pytest.raises(KeyboardInterrupt):
        play(controller, interrupt)
    controller.stop("interrupted", "stopped")
    whole, _ = finish(shutil.copytree(folder, tmp_path / "whole"))
    for what, copy in damaged_in_turn(folder, tmp_path / "copy"):
        assert gist(finish(copy)[0]) == gist(whole), what
    for kind in ("reopened", "searching", "changed"):
        lines = [line for line in lines_of(folder) if json.loads(line)["event"] != kind]
        assert gist(finish(copy_with(folder, lines, tmp_path / "copy"))[0]) == gist(whole), kind
    lines = [line for line in lines_of(folder) if b'"trial": 1, "config"' not in line]
    shutil.rmtree(copy_with(folder, lines, tmp_path / "copy") / "trials/0001")
    assert gist(finish(tmp_path / "copy")[0]) == gist(whole)


def test_a_zeroed_block_of_several_lines_is_recovered_too(new_study, tmp_path):
    whole = play(new_study(*SMALL), score)
    content = b"".join(lines_of(whole.folder))
    starts = range(0, len(content) - 1500, 200 * EVERY)
    zeroed = ([content[:at], b"\0" * 1500, content[at + 1500 :]] for at in starts)
    for damaged in zeroed:
        record, trained = finish(copy_with(whole.folder, damaged, tmp_path / "copy"))
        assert (record.state, record.confirmed) == ("finished", whole.confirmed)
        for trial, was in zip(record.trials, whole.trials, strict=True):
            assert trial.curve[: len(was.curve)] == was.curve  # it may have lost its pruning too
        assert len(trained) <= 3


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_a_folder_with_no_checksums_is_recovered(tmp_path, name):
    whole = read_record(DATA / name)
    runs = whole.trials + whole.confirmation_runs
    curves = {(one.config["seed"], one.config["params"]["learning_rate"]): one for one in runs}

    def as_it_was(config, steps):
        return dict(curves[config["seed"], config["params"]["learning_rate"]].curve)[steps]

    stops = [steps for steps, _ in whole.best().curve]
    cases = damaged_in_turn(whole.folder, tmp_path / "copy", tuple(DAMAGES)[:-1], EVERY)
    check_each(whole, cases, most_trained=1, score=as_it_was, stops=stops)


def test_a_stopped_training_keeps_its_checkpoint_unless_a_report_is_lost(tmp_path):
    whole = read_record(DATA / "format_3")
    for what, folder in damaged_in_turn(whole.folder, tmp_path / "copy", ("garbled", "cut"), 1):
        recorder = Recorder.take(folder)
        recorder.close()
        (trial,) = recorder.record.trials
        assert (recorder.record.id, trial.config) == (whole.id, whole.trials[0].config), what
        assert trial.interrupted, what
        assert trial.curve == whole.trials[0].curve or not trial.checkpoints, what


def test_a_finished_training_trains_again_to_the_same_files(cli, write, tmp_path):
    write("algorithm: dqn\nenv: CartPole-v1\nsteps: 60\nparams: {learning_starts: 50}\n")
    whole = cli("train", "study.yaml", "--out", "out", "--set", "compile=false", "--json").json
    lines, kept = lines_of(Path("out")), ("episodes.csv", "weights.safetensors")
    before = [Path("out/trials/0000", name).read_bytes() for name in kept]
    for lost in (12, len(lines) - 2):
        folder = copy_with("out", [*lines[:lost], b"?\n", *lines[lost + 1 :]], tmp_path / "copy")
        assert "may be too: trial 0" in cli("eval", folder, "--episodes", 1).err
        assert cli("resume", folder, "--json").json["runs"] == whole["runs"]
        assert read_record(folder).trials[0].curve == read_record(Path("out")).trials[0].curve
        assert [(folder / "trials/0000" / name).read_bytes() for name in kept] == before


@pytest.mark.parametrize("kind", ["created", "code"])
def test_the_stored_code_still_stands_in_for_edited_code(tuner, stopped, kind):  # noqa: F811
    stopped()
    version, lines = read_record(Path("out")).version, lines_of(Path("out"))
    lost = next(place for place, line in enumerate(lines) if json.loads(line)["event"] == kind)
    lines[lost] = DAMAGES["garbled"](lines[lost])
    Path("out", journal.FILE_NAME).write_bytes(b"".join(lines))
    recovered = read_record(Path("out")).version
    assert (recovered.roots, recovered.files.keys()) == (version.roots, version.files.keys())
    for name, text in EDITS.items():
        Path(name).write_text(text)
    assert tuner("resume", "out", "--json").json["score"] == PAID


def test_sound_folders_of_earlier_versions_are_not_taken_for_damaged():
    folders = [path.parent for path in DATA.rglob(journal.FILE_NAME)]
    assert len(folders) >= 3
    assert [folder for folder in folders if read_record(folder).damage] == []


def test_a_journal_as_an_editor_saves_it_is_sound(new_study, tmp_path):
    whole = play(new_study("search=random", "trials=2"), score)
    saved = b"\xef\xbb\xbf" + b"\r\n\r\n".join(line.strip() for line in lines_of(whole.folder))
    folder = copy_with(whole.folder, [saved], tmp_path / "copy")
    assert (gist(read_record(folder)), read_record(folder).damage) == (gist(whole), [])
    assert len(play(resumed(folder, "trials=3"), score).trials) == 3
    assert read_record(folder).damage == []


def test_readers_say_what_was_recovered_and_what_is_in_doubt(new_study, cli, tmp_path):
    whole = play(new_study("search=random", "trials=3"), score)
    winner, lines = whole.best().id, lines_of(whole.folder)
    kinds = [(event["event"], event.get("trial")) for event in map(json.loads, lines)]
    final = kinds.index(("ended", winner)) - 1
    lines[final], lines[1] = other_digit(lines[final]), b"?\n"
    folder = copy_with(whole.folder, lines, tmp_path / "copy")
    for command in ("status", "export", "report"):
        outcome = cli(command, folder)
        said = " ".join((outcome.out + outcome.err).split())
        assert outcome.status == 0
        assert f"journal.jsonl:2, {final + 1}: is damaged. Recovered: trial 0," in said
        assert f"the winner may be too: trial {winner}." in said
    recorder = Recorder.take(folder)
    with pytest.raises(InputError, match="still running"):
        Recorder.take(folder)
    recorder.close()
    status = cli("status", folder, "--json").json
    assert (status["state"], "damaged-1" in status["warnings"][0]) == ("interrupted", True)
    assert cli("status", folder).status == 0
    assert finish(folder)[0].damage == []


def test_with_no_other_file_to_go_by_the_rest_is_run_again(new_study, tmp_path):
    whole = play(new_study("search=random", "trials=3"), score)
    lines = [line for line in lines_of(whole.folder) if b'"trial": 1, "config"' not in line]
    folder = copy_with(whole.folder, lines, tmp_path / "copy")
    shutil.rmtree(folder / "trials/0001")
    check_each(whole, [("", folder)], most_trained=2)
