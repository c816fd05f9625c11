from tuner.study.file.parsing import parse
from tuner.study.file.starter import commented

STUDY = {
    "algorithm": "dqn",
    "params": {"learning_rate": {"loguniform": [5e-5, 0.01]}, "hindsight": None},
    "env": {"id": "sims.arm:Arm", "kwargs": {"a": "1e3", "b": "x: #y", "c": "1_0", "d": None}},
    "steps": 50_000,
    "seeds": 2,
}


def test_the_written_study_reads_back_the_same_with_a_comment_on_each_key():
    text = commented(STUDY, ["A heading."])
    assert parse(text, "study.yaml").data == STUDY
    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
    assert [line for line in lines if " # " not in line] == ["env:", "params:"]
    assert text.startswith("# A heading.\n")
    assert "steps: 50_000 " in text
    assert "# seeds:" not in text
