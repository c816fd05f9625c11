"""Workers that are reused for hundreds of trials."""

from collections import defaultdict
from statistics import median

import pytest

from processes import events, started, titled, wait_for

pytestmark = pytest.mark.drill
STUDY = """
algorithm: dqn
env: CartPole-v1
steps: 3000
trials: 215
search: random
scheduler: none
confirm: false
compile: true
checkpoint_every: 0.2s
eval: {episodes: 1}
params:
  learning_rate: {loguniform: [1e-4, 1e-2]}
  batch_size: {int: [16, 128]}
  net_arch: {choice: [[32], [64, 64], [128, 128]]}
  replay: {choice: [uniform, proportional]}
"""


def test_memory_after_200_trials_is_within_a_tenth_of_that_after_20(write, tmp_path):
    def memory_after(trials):
        """Of each worker, over the next few trials. Pages shared with others would flatter it."""

        def a_few_more_have_ended():
            for process in titled(driver, "ray::trial"):
                samples[process.pid].append(process.memory_full_info().uss)
            return len(events(tmp_path / "out", "ended")) >= trials + 6

        samples = defaultdict(list)
        wait_for(lambda: len(events(tmp_path / "out", "ended")) >= trials, 900)
        wait_for(a_few_more_have_ended)
        return {worker: median(sizes) / 1e6 for worker, sizes in samples.items()}

    with started(tmp_path, "run", write(STUDY), "--out=out") as driver:
        early, late = memory_after(20), memory_after(200)
        assert driver.wait(120) == 0
    print(f"Megabytes of each worker after 20 trials: {early}, and after 200: {late}")
    assert early
    assert late == pytest.approx(early, rel=0.1)
