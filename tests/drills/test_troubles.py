"""Studies that meet one ordinary trouble after another, between kills, in a seeded order."""

import contextlib
import os
import random
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from paced import make_project, sets
from processes import answer, assert_all_end, started, titled, tuner, wait_for
from tuner.results.reader import read_record

pytestmark = pytest.mark.drill
STUDY = (
    *("run", "study.yaml"),
    *sets(env="{id: 'troubled:Troubled', kwargs: {prize: data/prize.txt}}", trials=30),
)
ROUNDS, WHILE_RUNNING, WHILE_STOPPED = 5, 3, 3


class Drill:
    def __init__(self, home, seed):
        self.chance, self.home, self.met = random.Random(seed), home, Counter()
        self.project, self.out, self.storage = home / "project", home / "out", home / "storage"
        self.troubles, self.driver = Path(os.environ["TROUBLES"]), None

    def inflict(self, trouble):
        print(f"{time.strftime('%X')} {trouble}", flush=True)
        getattr(self, trouble)()
        self.met[trouble] += 1

    def await_recovery(self):
        def trials_have_saved_anew():
            assert self.driver.poll() is None, (self.project / "log").read_text()
            trials = read_record(self.out).trials if (self.out / "study.yaml").exists() else []
            running = [trial for trial in trials if trial.state == "running"]
            saved = {name for trial in running for name in trial.checkpoints}
            before.append({name for trial in trials for name in trial.checkpoints})
            return saved - before[0] and not any(t.num_failures or t.set_aside for t in running)

        before = []
        wait_for(trials_have_saved_anew, 400)

    def once(self, trouble):
        (self.troubles / trouble).touch()
        wait_for(lambda: not (self.troubles / trouble).exists())

    def exception(self):
        self.once("exception")

    def segfault(self):
        self.once("segfault")

    def hang(self):
        """The other worker crawls meanwhile, or it would use up the study's trials."""
        (self.troubles / "crawl").touch()
        self.once("hang")
        wait_for(lambda: "hung for" in (self.project / "log").read_text(), 900)
        (self.troubles / "crawl").unlink()

    def leak(self):
        self.once("leak")

    def outage(self):
        (self.troubles / "outage").touch()
        time.sleep(self.chance.uniform(0.5, 10))
        (self.troubles / "outage").unlink()

    def killed_worker(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            wait_for(lambda: titled(self.driver, "ray::trial"))[0].kill()

    def storage_away(self):
        away = self.storage.rename(self.home / "away")
        self.killed_worker()
        time.sleep(self.chance.uniform(5, 15))
        away.rename(self.storage)

    def killed_driver(self):
        self.driver.kill()

    def terminated_driver(self):
        self.driver.send_signal(signal.SIGTERM)

    def edited_code(self):
        with (self.project / "troubled.py").open("a") as file:
            file.write("BONUS += 1\n")

    def edited_data(self):
        (self.project / "data/prize.txt").write_text(str(self.chance.uniform(3, 9)))

    def damaged_journal(self):
        content = bytearray((path := self.out / "journal.jsonl").read_bytes())
        at = self.chance.randrange(len(content) - 8)
        content[at : at + 8] = self.chance.randbytes(8)
        path.write_bytes(content)

    def damaged_checkpoint(self):
        path = max(self.storage.rglob("state-*"), key=lambda one: one.stat().st_mtime)
        path.write_bytes(path.read_bytes()[:500])

    def cleaned_copy(self):
        before, copy = set(self.storage.rglob("*")), shutil.copytree(self.out, self.home / "copy")
        answer(self.project, "clean", copy, "--checkpoints")
        shutil.rmtree(copy)
        assert set(self.storage.rglob("*")) == before

    def export_onto_journal(self):
        outcome = tuner(self.project, "export", self.out, "-o", self.out / "journal.jsonl")
        assert outcome.returncode

    def time_limit(self):
        answer(self.project, "resume", self.out, *sets(time_limit="25s"))


def outcome(folder):
    return [
        (t.searched, t.seeds, t.state, t.score, episodes.read_bytes())
        for t in read_record(folder).trials
        for episodes in [folder / f"trials/{t.id:04d}/episodes.csv"]
    ]


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_thirty_five_faults_change_nothing(tmp_path, monkeypatch, seed):
    (troubles := tmp_path / "troubles").mkdir()
    monkeypatch.setenv("TROUBLES", str(troubles))
    drill, study = Drill(tmp_path, seed), (*STUDY, *sets(seed=seed))
    shutil.copy(Path(__file__).with_name("troubled.py"), make_project(drill.project))
    (troubles / "hurry").touch()
    answer(drill.project, *study, "--out", tmp_path / "undisturbed")
    (troubles / "hurry").unlink()

    running = ["outage", "killed_worker", "storage_away", "exception", "segfault"] * 3
    running[-2:] = "leak", "hang"
    stopped = ["edited_code", "edited_data", "damaged_journal", "damaged_checkpoint"] * 3
    stopped += ["cleaned_copy", "export_onto_journal", "time_limit"]
    for troubles_of_a_kind in (running, stopped):
        drill.chance.shuffle(troubles_of_a_kind)
    command = (*study, *sets(storage=drill.storage), "--out", drill.out)
    for _ in range(ROUNDS):
        with started(drill.project, *command) as drill.driver:
            for _ in range(WHILE_RUNNING):
                drill.await_recovery()
                drill.inflict(running.pop())
            drill.await_recovery()
            family = drill.driver.children(recursive=True)
            drill.inflict(drill.chance.choice(["killed_driver"] * 2 + ["terminated_driver"]))
            drill.driver.wait(60)
        assert_all_end(family)
        for _ in range(WHILE_STOPPED):
            drill.inflict(stopped.pop())
        command = ("resume", drill.out, *sets(time_limit="10h"))

    (troubles / "hurry").touch()
    with started(drill.project, *command) as driver:
        family = wait_for(lambda: titled(driver, "ray::trial") and driver.children(recursive=True))
        assert driver.wait(900) == 0, (drill.project / "log").read_text()
    assert_all_end(family)
    print(f"{drill.met.total()} faults: {dict(drill.met)}")
    assert (read_record(drill.out).state, drill.met.total()) == ("finished", 35)
    assert outcome(drill.out) == outcome(tmp_path / "undisturbed")
    assert not list(drill.storage.iterdir())
