from tuner.cli import printing


def test_a_table_is_aligned_and_its_cells_stay_text(capsys):
    printing.print_table([("[red]a", "1"), ("b\x1b", "100")], "left", "right")
    assert capsys.readouterr().out == "[red]a    1\nb\\x1b   100\n"
