import shutil

from paths import DATA


def test_it_lists_studies_at_any_depth_and_goes_on_past_a_damaged_one(cli, tmp_path):
    runs = tmp_path / "runs"
    for name in ("a", "deep/b", "a/within", ".hidden"):
        shutil.copytree(DATA / "format_2", runs / name)
    (runs / "link").symlink_to(runs / "deep/b")
    for name, text in {
        "damaged": b"\xff{\n",
        "newer": b'{"event": "created", "format": 99}\n',
    }.items():
        (runs / name).mkdir()
        (runs / name / "journal.jsonl").write_bytes(text)
    studies = {one["folder"]: one for one in cli("list", "--json").json["studies"]}
    assert {folder: one["state"] for folder, one in studies.items()} == {
        **dict.fromkeys(("runs/a", "runs/deep/b", "runs/link"), "finished"),
        **dict.fromkeys(("runs/damaged", "runs/newer"), "damaged"),
    }
    assert studies["runs/a"]["best"] == cli("status", "runs/a", "--json").json["best"]
    shown = cli("list")
    assert shown.out.splitlines()[1].split()[:5] == ["runs/a", "small", "finished", "3", "10.5"]
    assert "Upgrade the tuner" in shown.err


def test_only_a_root_that_was_named_must_exist(cli):
    assert cli("list", "--json").json == {"studies": []}
    assert cli("list", "nowhere").status == 2
