"""Whole scripted studies in which each report has a `cost` and a `gain`."""

from trainables.common.messages import Ended, Report, Weights
from tuner.results.reader import read_record

STUDY = """
algorithm: dqn
env: CartPole-v1
steps: 1000
trials: 20
scheduler: {name: asha, grace_steps: 200}
metrics: {cost: cost, gain: gain}
objective: {metric: cost, mode: min}
baseline: {gamma: 0.9}
params:
  gamma: {uniform: [0, 1]}
  learning_starts: 0
  target_update_interval: 10
"""
AT_LEAST_HALF = "constraints={gain: {min: 0.5}}"


def gamma_buys_gain(config, steps):
    """The answer is a gamma of 0.5."""
    return {"cost": config["params"]["gamma"], "gain": config["params"]["gamma"]}


def play(controller, measure=gamma_buys_gain, most=None):
    """One worker, for `most` jobs or to the end. A run diverges where `measure` gives None."""
    objective = controller.record.objective.metric
    while most != 0 and controller.wants_more and (job := controller.next_job()):
        most = most and most - 1
        controller.on_started(job.run)
        for steps in (at for at in (200, 600, 1000) if at > job.reported_steps):
            if (metrics := measure(job.config, steps)) is None:
                messages = [Ended("diverged", "scripted")]
            else:
                metrics = metrics | {"score": metrics[objective]}
                messages = [Report(steps, 1.0, metrics, [metrics], [[]])]
                messages += [Weights(b"w"), Ended("completed", "done")] * (steps == 1000)
            if not controller.receive(job.run, messages):
                break
    controller.finish() if most != 0 else controller._recorder.close()
    return read_record(controller.record.folder)
