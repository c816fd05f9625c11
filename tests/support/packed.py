"""Runs jobs alone and in packs, and keeps all that each run says but its times."""

from collections import defaultdict
from contextlib import closing
from dataclasses import replace

from small_configs import SMALL
from trainables.common.messages import Checkpointed, Ended, Packed, Report, Suspended, Weights, find
from trainables.config import TrainingConfig
from trainables.training.probe import probe
from trainables.worker.job import CheckpointConfig, Job
from trainables.worker.runners import runner_for

SMALL_PPO = {"net_arch": [8], "batch_size": 16, "n_steps": 24, "n_epochs": 3}


def jobs(folder, algorithm, env, rows, shared=None, **keys):
    """A job for each of `rows`, which are its own params."""
    small = (SMALL_PPO if algorithm == "ppo" else SMALL) | (shared or {})
    usual = {"steps": 120, "compile": True, "resources": {"gpu": 0}}
    usual["eval"] = {"episodes": 1, "max_steps": 5}
    made = []
    for run, own in enumerate(rows):
        settings = {"algorithm": algorithm, "env": env, "seed": 10 * run, "params": small | own}
        config = probe(TrainingConfig.model_validate(settings | usual | keys)).config
        made.append(
            Job(config.as_study(), run, checkpoints=CheckpointConfig(str(folder), str(run)))
        )
    return made


class Heard:
    def __init__(self):
        self.said, self.checkpoints = defaultdict(list), defaultdict(list)
        self.steps, self.sizes = defaultdict(int), defaultdict(set)

    def run(self, members, each_call=lambda runner: None):
        """Until they have all stopped. Returns what a pack that fails as a whole says."""
        job = replace(members[0], run="pack", members=members) if members[1:] else members[0]
        left = {one.run for one in members}
        with closing(runner_for(job)) as runner:
            while left:
                messages = runner.advance()
                packed = find(Packed, messages)
                if job.members and messages and not packed:
                    return messages
                for run, own in packed.by_run.items() if packed else [(job.run, messages)]:
                    left -= {run for one in own if self._is_last(run, one)}
                left -= set(each_call(runner) or ())
        return None

    def resumed(self, job):
        saving = replace(job.checkpoints, names=self.checkpoints[job.run][-2:])
        return replace(job, checkpoints=saving, reported_steps=self.steps[job.run])

    def _is_last(self, run, message):
        match message:
            case Report():
                metrics = message.metrics | {"steps_per_second": None}
                self.said[run].append((message.steps, metrics, message.per_seed, message.episodes))
                self.steps[run] = message.steps
                self.sizes[run].add(message.packed)
            case Weights(content):
                if content not in self.said[run]:
                    self.said[run].insert(0, content)
            case Checkpointed(name):
                self.checkpoints[run].append(name)
            case Ended(state, reason):
                self.said[run].append((state, reason))
        return isinstance(message, Ended | Suspended)


def alone(members):
    heard = Heard()
    for job in members:
        heard.run([job])
    return heard.said
