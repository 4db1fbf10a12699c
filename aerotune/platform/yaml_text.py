"""YAML whose scalars stay text, with the line of every key.

YAML's own guesses turn the label `no` into false and `007` into 7, and leave `1e-3` as text. Here the
type of each setting decides.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from aerotune.data.text import column_key, read_text
from aerotune.errors import InputError

MAX_BYTES, MAX_DEPTH, MAX_VALUES = 2**20, 16, 50_000
_NULLS = ("", "~", "null")

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Document:
    path: Path
    values: Any
    lines: dict[Keys, int]

    def error(self, keys: Keys, problem: str) -> InputError:
        """An error at the line of `keys`, or of the nearest key above them."""
        known = next((keys[:end] for end in range(len(keys), 0, -1) if keys[:end] in self.lines), None)
        return InputError(f"{self.path}{f', line {self.lines[known]}' if known else ''}: {problem}")


def read_yaml(path: Path) -> Document:
    text = read_text(path, MAX_BYTES)
    lines: dict[Keys, int] = {}

    def refuse(mark: Any, problem: str) -> InputError:
        return InputError(f"{path}, line {mark.line + 1}: {problem}")

    def convert(node: yaml.Node, keys: Keys) -> Any:
        # Aliases can nest and multiply far beyond what the text shows.
        if len(keys) > MAX_DEPTH or len(lines) > MAX_VALUES:
            raise refuse(node.start_mark, f"over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values.")
        lines.setdefault(keys, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value.casefold() in _NULLS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*keys, index)) for index, item in enumerate(node.value)]
        mapping = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise refuse(key.start_mark, "a key must be a plain name. Look for a stray bracket.")
            name = column_key(key.value)
            if name in mapping:
                raise refuse(key.start_mark, f"'{name}' is already set on line {lines[*keys, name]}. Keep one.")
            lines[*keys, name] = key.start_mark.line + 1
            mapping[name] = convert(value, (*keys, name))
        return mapping

    try:
        depth = 0
        for count, event in enumerate(yaml.parse(text, yaml.BaseLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH or count > 2 * MAX_VALUES:
                raise refuse(event.start_mark, f"over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values.")
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        cause = f"{error.context}, {error.problem}" if error.context else error.problem
        advice = "Indent with spaces, not tabs, and check brackets and quotes."
        raise refuse(error.problem_mark, f"not valid YAML ({cause}). {advice}") from None
    except yaml.YAMLError:
        raise InputError(f"{path} holds control characters. Save it as plain UTF-8 text.") from None
    return Document(path, None if root is None else convert(root, ()), lines)
