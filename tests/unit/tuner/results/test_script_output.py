from tuner.results.script_output import MAX_BYTES, append_output, last_lines


def test_a_flood_keeps_its_start_and_its_end(tmp_path):
    path = tmp_path / "output.log"
    for text in ("first\n", *["é" * 50_001 + "\n"] * 40, "last\n"):
        append_output(path, text)
        assert path.stat().st_size <= MAX_BYTES
    assert (path.read_text().split()[0], last_lines(path)[-1]) == ("first", "last")
    assert path.read_text().count("left out") == 1


def test_a_link_in_someone_elses_folder_is_not_shown(tmp_path, write):
    (tmp_path / "output.log").symlink_to(write("private"))
    assert last_lines(tmp_path / "output.log") == []
