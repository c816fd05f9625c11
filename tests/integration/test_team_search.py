"""Other kinds of environment and of learner under a real search, with seeds and through resume."""

import shutil

from paths import ROOT
from processes import put_toys_in

TEAM = """
algorithm: {choice: [dqn, 'sarsa:ExpectedSarsa']}
env: {id: 'crowds:Hunt', team: wolf, n_envs: 2, processes: 1}
steps: 120
seeds: 2
search: grid
trials: 1
scheduler: none
confirm: false
compile: false
eval: {episodes: 1}
prefill: {expert: taught, steps: 50}
save_weights: {marks: [0]}
params: {learning_starts: 10, batch_size: 8}
"""


def test_a_team_with_processes_prefill_and_an_own_learner_is_searched_and_grown(
    cli, write, tmp_path
):
    put_toys_in(tmp_path)
    for source in ("tests/support/crowds.py", "examples/sarsa.py"):
        shutil.copy(ROOT / source, tmp_path)
    write(TEAM)
    sets = ("prefill=null", "algorithm=dqn", "env.processes=0")
    assert cli("train", "study.yaml", "--out", "taught", *(f"--set={s}" for s in sets)).status == 0
    assert cli("run", "study.yaml", "--local", "--out", "out").status == 0
    trials = cli("resume", "out", "--local", "--set", "trials=9", "--json").json["trials"]
    assert [trial["searched"]["algorithm"] for trial in trials] == ["dqn", "sarsa:ExpectedSarsa"]
    assert {(trial["state"], len(trial["seeds"])) for trial in trials} == {("completed", 2)}
    assert len(list(tmp_path.glob("out/trials/*/weights-score-0.safetensors"))) == len(trials)
    again = cli("train", "out/best.yaml", "--json").json
    assert again["score"] == cli("status", "out", "--json").json["best"]["score"]
