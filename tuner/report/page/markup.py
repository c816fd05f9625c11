"""HTML in which everything is text, unless `tag` made it."""

from collections.abc import Iterable, Sequence
from html import escape

VOID = ("input", "meta")


class Html(str):
    __slots__ = ()


Content = str | Iterable["Content"] | None


def tag(selector: str, *content: Content, **attributes: object) -> Html:
    """`p.note` is a `p` of the class `note`, and `data_x` the attribute `data-x`."""
    name, *classes = selector.split(".")
    attributes["class"] = " ".join(filter(None, classes)) or None
    written = "".join(
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>" + ("" if name in VOID else f"{join(content)}</{name}>"))


def join(content: Content) -> Html:
    if isinstance(content, Html):
        return content
    if isinstance(content, str):
        return Html(escape(content))
    return Html("".join(map(join, content or ())))


def section(key: str, title: str, note: str | None, *content: Content) -> Html:
    return tag("section", tag("h2", title), note and tag("p.note", note), content, id=key)


def chart(kind: str, label: str, **data: object) -> Html:
    """A place for `assets/charts.js` to draw in."""
    options = {f"data_{key}": value for key, value in data.items()}
    return tag(f"div.chart.{kind}", data_chart=kind, role="figure", aria_label=label, **options)


def panel(title: str, note: str | None, *content: Content) -> Html:
    return tag("div.panel", tag("h3", title), note and tag("p.note", note), content)


def tile(title: str, value: str, *notes: str | None, kind: str = "") -> Html:
    lines = [tag("p.note", note) for note in notes if note]
    return tag(f"div.tile.{kind}", tag("h3", title), tag("p.figure", value), lines)


def plain_table(headings: Sequence[str], rows: Iterable[Sequence[Content]], kind: str = "") -> Html:
    head = tag("thead", tag("tr", [tag("th", heading) for heading in headings]))
    body = [tag("tr", [tag("td", cell) for cell in row]) for row in rows]
    return tag("div.scrolling", tag(f"table.{kind}", head, tag("tbody", body)))


def warnings(lines: Sequence[str]) -> Html | None:
    return tag("ul.warnings", [tag("li", line) for line in lines]) if lines else None


def nothing(reason: str) -> Html:
    return tag("p.nothing", reason)
