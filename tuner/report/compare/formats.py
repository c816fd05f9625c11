"""Writes a comparison as Markdown, CSV or LaTeX, escaping users' names and values."""

import csv
import io
import json
import re
from collections.abc import Sequence
from typing import Any

from tuner.report.analysis.outcome import Outcome
from tuner.report.compare import comparison
from tuner.report.compare.comparison import TEXT_COLUMNS

# pandas lays out the tables, but escapes no Markdown and only part of LaTeX.
# An underscore within a word needs no escape, nor does a bracket unless a link could follow.
MARKDOWN_SYNTAX = re.compile(
    r"[\\`*<>|&~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|:(?=//)|(?<=www)\.|^[#+-](?=[ #])"
)
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After a row's `\\`, a bracket or a star would be taken as its argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        comparison.UNCONFIRMED: r"$^\dagger$",
        comparison.CUT_SHORT: r"$^\ddagger$",
    }
)


def as_markdown(outcomes: Sequence[Outcome]) -> str:
    from pandas import DataFrame  # slow to import, and every command loads this module

    table = comparison.table(outcomes)
    frame = DataFrame({name: map(_markdown, cells) for name, cells in table.columns.items()})
    alignment = ["left" if name in TEXT_COLUMNS else "right" for name in table.columns]
    notes = [f"**Warning:** {_markdown(warning)}" for warning in table.warnings]
    notes += map(_markdown, table.notes)
    body = frame.to_markdown(index=False, disable_numparse=True, colalign=alignment)
    parts = [_markdown(table.caption), body, "\n".join(f"- {note}" for note in notes)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _markdown(text: str) -> str:
    return MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line(text))


def as_csv(outcomes: Sequence[Outcome]) -> str:
    rows = comparison.rows(outcomes)
    warnings = " ".join(comparison.warnings(outcomes))
    for row in rows:
        row |= {"caveats": " ".join(row["caveats"]), "warnings": warnings}
        row |= {f"params.{key}": value for key, value in row.pop("params").items()}
    return rows_as_csv(rows)


def rows_as_csv(rows: Sequence[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(key for row in rows for key in row))
    writer.writeheader()
    writer.writerows({key: _csv_cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _csv_cell(value: Any) -> Any:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def as_latex(outcomes: Sequence[Outcome]) -> str:
    from pandas import DataFrame

    table = comparison.table(outcomes)
    frame = DataFrame({_latex(name): _latex_cells(table, name) for name in table.columns})
    notes = [rf"\textbf{{Warning:}} {_latex(warning)}" for warning in table.warnings]
    notes += map(_latex, table.notes)
    alignment = "".join("l" if name in TEXT_COLUMNS else "r" for name in table.columns)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{_latex(f'Tuning results. {table.caption}'.strip())}}}",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        frame.to_latex(index=False, column_format=alignment, escape=False).rstrip() + "}",
        r"  \par\smallskip\raggedright\footnotesize",
        *(rf"  {note}\par" for note in notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex_cells(table: comparison.Table, name: str) -> list[str]:
    cells = ["--" if cell == comparison.NOTHING else _latex(cell) for cell in table.columns[name]]
    return cells if name in TEXT_COLUMNS else [re.sub(r"(?<!e)-(?=\d)", "$-$", c) for c in cells]


def _latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", one_line(text).translate(LATEX))


def one_line(text: str) -> str:
    """Replaces newlines and control characters with spaces."""
    return "".join(character if character.isprintable() else " " for character in text)
