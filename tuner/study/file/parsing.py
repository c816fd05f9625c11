"""Parses YAML into plain data with the line of each key, and continues past what faults it can."""

import re
import warnings
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, ComposerError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from trainables.common.settings import KeyPath
from trainables.common.text import decode_text
from tuner.core.errors import InputError

MAX_VALUES = 100_000
MAX_DEPTH = 20
MAX_TABS_REPORTED = 20
TOO_LARGE = f"is nested deeper than {MAX_DEPTH} levels or expands to over {MAX_VALUES:,} values"
YAML_TAG = "tag:yaml.org,2002:"
MERGE = f"{YAML_TAG}merge"
PLAIN_TAGS = {YAML_TAG + name for name in ("str", "null", "map", "seq", "merge")}
TYPED_TAGS = {YAML_TAG + name for name in ("int", "float", "bool")}
BUILDER = YAML(typ="safe", pure=True).constructor
TABS = "found a tab. Indent with spaces, not tabs."
FIXES = {  # by a part of the parser's message
    "undefined alias": "Give the value an anchor, &name, before its first use.",
    "another document": "A file holds one study. Remove the --- and what follows it.",
    TOO_LARGE: "Keep data in a file that the environment reads.",
    "": "Check the brackets, quotes and indentation here and just above.",
}
# Non-breaking spaces, which a word processor or a web page leaves in pasted text.
ODD_SPACES = re.compile(
    "^[ \u00a0\u2007\u202f]+|(?<=[:,-])[\u00a0\u202f]|[\u00a0\u202f]+(?=#|\r?$)", re.M
)


@dataclass
class Parsed:
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=lambda: {(): 1})
    faults: list[tuple[int, str]] = field(default_factory=list)
    """Each with its line. If there are any, `data` is a guess at what was meant."""
    unread: set[KeyPath] = field(default_factory=set)
    """The values that could not be read, because of a fault."""
    anchors: set[str] = field(default_factory=set)
    """Top-level keys whose values are used elsewhere, through aliases."""
    aliased: list[list[KeyPath]] = field(default_factory=list)
    """For each mapping that aliases repeat, all the paths at which it appears."""


def parse(source: bytes | str, name: str) -> Parsed:
    text = source if isinstance(source, str) else decode_text(source)
    parsed, yaml = Parsed(), YAML(typ="safe", pure=True)
    try:
        with warnings.catch_warnings(action="ignore"):
            root = _compose(ODD_SPACES.sub(lambda found: " " * len(found[0]), text), parsed)
            _check_nodes(root, parsed, name)
            parsed.data = root and _plain(yaml.constructor.construct_document(root))
        return parsed
    except MarkedYAMLError as error:
        fix = next(fix for cause, fix in FIXES.items() if cause in str(error.problem))
        fault = (error.problem_mark.line + 1, f"{error.problem}. {fix}")
        raise refusal(name, parsed.faults or [fault]) from None
    except (YAMLError, ValueError, TypeError, KeyError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name}: is not YAML in UTF-8 or UTF-16 ({cause}).") from None


def refusal(name: str, faults: list[tuple[int, str]]) -> InputError:
    return InputError("\n".join(f"{name}:{line}: {text}" for line, text in sorted(faults)))


def _compose(text: str, parsed: Parsed) -> Any:
    """Reads tabs as spaces. One that indents is a fault, except in JSON."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _BoundedComposer
    try:
        return yaml.compose(text)
    except MarkedYAMLError as error:
        if "\t" not in text or "'\\t'" not in str(error.problem):
            raise
    indenting = list(re.finditer(r"^ *\t[ \t]*[^#\s]", text, re.M))[:MAX_TABS_REPORTED]
    if not text.lstrip().startswith("{"):
        parsed.faults += [(text.count("\n", 0, one.start()) + 1, TABS) for one in indenting]
    return _compose(text.replace("\t", "  "), parsed)


class _BoundedComposer(Composer):
    """Stops at the limits, because reading a huge or deeply nested file would take minutes."""

    read = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.read += 1
        if self.depth > MAX_DEPTH or self.read > MAX_VALUES:
            raise ComposerError(None, None, TOO_LARGE, self.parser.peek_event().start_mark)
        return super().compose_node(parent, index)


def _check_nodes(root: Node | None, parsed: Parsed, name: str) -> None:
    """Records lines, aliases and faults in `parsed`, and refuses aliases that expand too far."""
    waiting: list[tuple[KeyPath, Node, int]] = [((), root, 0)] if root else []
    uses, places = Counter[int](), defaultdict[int, list[KeyPath]](list)
    for path, node, depth in waiting:
        if depth > MAX_DEPTH or len(waiting) > MAX_VALUES:
            fix = "Look for aliases that repeat or refer to themselves."
            raise refusal(name, [(parsed.lines[path], f"{TOO_LARGE}. {fix}")])
        uses[id(node)] += 1
        places[id(node)] += [path] * isinstance(node, MappingNode)
        _drop_tag(node, path, parsed)
        if isinstance(node, SequenceNode):
            children = [(index, item, item) for index, item in enumerate(node.value)]
            if any(item.tag in TYPED_TAGS and item.value == "000" for item in node.value):
                cause = "commas separate list items, so 1,000 is two items. Write 1_000."
                parsed.faults.append((node.start_mark.line + 1, cause))
                parsed.unread.add(path)
        else:
            children = _entries(node, parsed) if isinstance(node, MappingNode) else []
        for key, marked, child in children:
            if marked.tag == MERGE:
                merged = child.value if isinstance(child, SequenceNode) else [child]
                waiting += [(path, one, depth + 1) for one in merged]
            else:
                parsed.lines.setdefault((*path, key), marked.start_mark.line + 1)
                waiting.append(((*path, key), child, depth + 1))
    parsed.aliased = [paths for paths in places.values() if len(paths) > 1]
    for key, value in root.value if isinstance(root, MappingNode) else ():
        inner = [child for _, child in value.value] if isinstance(value, MappingNode) else []
        defined = [one for one in (value, *inner) if one.start_mark.index > key.start_mark.index]
        if any(uses[id(one)] > 1 for one in defined):
            parsed.anchors.add(str(key.value))


def _drop_tag(node: Node, path: KeyPath, parsed: Parsed) -> None:
    """Strips a tag that is unsafe or does not fit (`!!int 1e6`). Its key validates the text."""
    if node.tag in PLAIN_TAGS:
        return
    if node.tag in TYPED_TAGS:
        with suppress(YAMLError, ValueError, LookupError):
            BUILDER.yaml_constructors[str(node.tag)](BUILDER, node)
            return
    elif node.tag not in (f"{YAML_TAG}value", f"{YAML_TAG}timestamp"):  # a lone =, or a date
        tag = str(node.tag).replace(YAML_TAG, "!!")
        fix = "Remove the tag. Name code as module:attribute."
        parsed.faults.append((node.start_mark.line + 1, f"the tag {tag} is never run. {fix}"))
        parsed.unread.add(path)
    kinds = {ScalarNode: "str", SequenceNode: "seq", MappingNode: "map"}
    node.tag = YAML_TAG + kinds[type(node)]


def _entries(node: MappingNode, parsed: Parsed) -> list[tuple[Any, Node, Node]]:
    """A mapping's entries. Of two duplicate keys, the first is kept."""
    kept: dict[str, tuple[Node, Node]] = {}
    for key, value in node.value:
        line, text = key.start_mark.line + 1, str(key.value)
        if not isinstance(key, ScalarNode):
            parsed.faults.append((line, "a key must be a name. Check the brackets here."))
        elif text in kept:
            first = kept[text][0].start_mark.line + 1
            cause = f'found duplicate key "{text}", which line {first} has too'
            parsed.faults.append((line, f"{cause}. Remove one of the two."))
        else:
            if str(key.tag).endswith((":int", ":float")):
                cause = f"the key {text} is a number, and a study's keys are text"
                parsed.faults.append((line, f"{cause}. Put it in quotes, or use a list."))
                parsed.unread.add(())
                key.tag = f"{YAML_TAG}str"
            kept[text] = key, value
    node.value = list(kept.values())
    return [(text, key, value) for text, (key, value) in kept.items()]


def _plain(value: Any) -> Any:
    """A copy that JSON can hold, in which aliased values share nothing."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)
