"""Read YAML as people type it, and refuse what would take long or much memory to build."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, events
from ruamel.yaml.constructor import DuplicateKeyError

from linreg_torch.errors import InputError
from linreg_torch.reading.files import open_file, read_text

Key = tuple[str, ...]

MOST_BYTES, MOST_VALUES, MOST_DEPTH = 1_000_000, 50_000, 12
DEEPEST_KEY = 3
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".gz")


def read_yaml(path: Path) -> tuple[Mapping[str, Any], dict[Key, str]]:
    """The document, and the file and line of each key."""
    file, for_a_table = open_file(path), "For a table, use: linreg fit DATA --target COL"
    if path.suffix.lower() in TABLE_SUFFIXES:
        raise InputError(f"{path} is not a config. {for_a_table}")
    if len(file.read(MOST_BYTES + 1)) > MOST_BYTES:
        raise InputError(f"{path} is past a config's limit of {MOST_BYTES:,} bytes. {for_a_table}")
    text = _spaced(re.sub(r"(?m)^```\w*[ \t]*$", "", read_text(file)))  # as copied from a page
    try:
        _refuse_too_large(text, str(path))
        yaml = YAML(typ="safe", pure=True)
        root = yaml.compose(text)
        keys = list(_key_lines(root, ()))
        document = root and yaml.constructor.construct_document(root)
    except InputError:
        raise
    except Exception as error:  # ruamel raises all kinds, down to AssertionError
        raise InputError(_yaml_problem(path, error)) from None
    if not isinstance(document, dict):
        raise InputError(
            f"{path} must hold lines of `key: value`. `linreg init` writes an example."
        )
    lines: dict[Key, str] = {}
    for key, line, is_section in keys:
        if key in lines and not is_section:  # once as train.lr, and once under train
            raise InputError(f"{path}, line {line}: {'.'.join(key)} is set twice. Keep one.")
        lines[key] = f"{path}, line {line}"
    return document, lines


def yaml_value(text: str, otherwise: Any) -> Any:
    try:
        _refuse_too_large(text, "An override")
        return YAML(typ="safe", pure=True).load(text)
    except InputError:
        raise
    except Exception:
        return otherwise


def _refuse_too_large(text: str, source: str) -> None:
    """An alias counts for all that it stands for, since a few of them can stand for billions."""
    count, sizes, unclosed = 0, dict[str, int](), list[tuple[str, int]]()
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.CollectionStartEvent):
            unclosed.append((event.anchor, count))
            sizes[event.anchor] = MOST_VALUES  # an alias within itself never ends
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = unclosed.pop()
            sizes[anchor] = count - before
            continue
        count += sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(unclosed) > MOST_DEPTH or count > MOST_VALUES:
            raise InputError(
                f"{source} is past the limit of {MOST_VALUES:,} values, nested at most "
                f"{MOST_DEPTH} deep, at line {event.start_mark.line + 1}."
            )


def _spaced(text: str) -> str:
    """YAML forbids the tabs that editors insert, and the hard spaces that web pages do."""
    text = text.replace("\u00a0", " ")
    text = re.sub(
        r"(?<=[:,-])\t+|(?<=\S)[ \t]+(?=#|$)",
        lambda gap: gap[0].replace("\t", " "),
        text,
        flags=re.MULTILINE,
    )
    step = min(map(len, re.findall(r"^ +(?=[^\s#])", text, re.MULTILINE)), default=2)
    return re.sub(r"^[ \t]+", lambda indent: indent[0].expandtabs(step), text, flags=re.MULTILINE)


def _yaml_problem(path: Path, error: Exception) -> str:
    mark = getattr(error, "problem_mark", None)
    place = f"{path}, line {mark.line + 1}" if mark else str(path)
    problem = str(getattr(error, "problem", None) or error).partition("\n")[0]
    if isinstance(error, DuplicateKeyError):
        return f"{place}: {problem.partition(' with value')[0]}. Keep one of the two."
    return (
        f"{place}: this is not valid YAML ({problem}). Check the indentation and the space after "
        "each colon, and put single quotes around text with special characters."
    )


def _key_lines(node: Any, above: Key) -> Iterator[tuple[Key, int, bool]]:
    if isinstance(node, MappingNode) and len(above) < DEEPEST_KEY:
        for name, child in node.value:
            key = (*above, *str(name.value).split(".", MOST_DEPTH))
            yield key, name.start_mark.line + 1, isinstance(child, MappingNode) or not child.value
            yield from _key_lines(child, key)
