"""Rewrites the table of keys in study-file.md from the JSON Schema: `make docs`."""

import re
from pathlib import Path

from tuner.study.schema.json_schema import json_schema

PAGE = Path(__file__).with_name("study-file.md")
HEAD = "| key | default | meaning |\n| --- | --- | --- |\n"


def generated() -> str:
    rows = "".join(
        f"| `{key}` | {about.get('x-default', '')} | {about['markdownDescription']} |\n"
        for key, about in json_schema()["properties"].items()
    ).replace(PAGE.name, "")
    return re.sub(rf"(?<={re.escape(HEAD)})(\|.*\n)+", lambda _: rows, PAGE.read_text(), count=1)


if __name__ == "__main__":
    PAGE.write_text(generated())
