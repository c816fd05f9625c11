"""`status`, `show` and `export` on folders that earlier releases wrote."""

import safetensors.numpy

from paths import DATA


def test_a_folder_of_format_1_opens(cli):
    """The fixture was written by a real search. It must never be edited or written again."""
    folder = DATA / "format_1"
    status = cli("status", folder, "--json").json
    assert status["state"] == "finished"
    assert {trial["compile_seconds"] for trial in status["trials"]} == {0}
    assert cli("status", folder).out.splitlines()[:4] == [
        "trial  state      steps  score  eval  time  learning_rate",
        "  * 0  completed    400    9.6   9.7    1s         0.0001",
        "    1  completed    400    9.2   9.8    1s         0.0013",
        "    2  pruned       160     16     -    0s        0.00366",
    ]
    assert {trial["state"] for trial in status["trials"]} == {"completed", "pruned"}
    best = cli("show", folder, "best", "--json").json
    assert sum(best["runs"][0]["episode_returns"][-10:]) / 10 == status["best"]["score"]
    assert safetensors.numpy.load_file(best["weights"])["q"].shape == (1, 5 * 4 + 5 * 2)
    params = cli("check", folder / "best.yaml", "--json").json["study"]["params"]
    assert status["best"]["params"].items() <= params.items()
    assert cli("export", folder, "--json").json["params"] == status["best"]["params"]


def test_a_folder_of_format_2_opens(cli):
    """Written by a real search with promotion and confirmation. It must never be written again."""
    folder = DATA / "format_2"
    status = cli("status", folder, "--json").json
    assert [trial["state"] for trial in status["trials"]] == ["completed", "completed", "pruned"]
    assert [run["state"] for run in status["confirmation_runs"]] == ["completed"] * 6
    best, confirmed = status["best"], status["best"]["confirmed"]
    assert (best["trial"], confirmed["mean"], confirmed["verdict"]) == (1, 9.5, "no better")
    assert cli("show", folder, "c4", "--json").json["runs"][0]["episode_returns"]
    assert cli("export", folder, "--json").json["evidence"]["confirmed"] == confirmed
    assert cli("check", folder / "best.yaml").status == 0
