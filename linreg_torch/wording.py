"""Numbers, lists and overrides as messages show them."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the closest choice. Empty if none is close."""
    by_key = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_key, n=1)
    return f" Did you mean {by_key[close[0]]!r}?" if close else ""


def listing(items: Sequence[str], most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def figure(value: float, digits: int = 6) -> str:
    """To `digits` significant digits, except that a large number is written out whole."""
    return (
        f"{value:.0f}"
        if 10 ** (digits - 1) <= abs(value) < 10 ** (digits + 6)
        else f"{value:.{digits}g}"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shell_word(text: str) -> str:
    """Quote `text` so that bash, zsh and PowerShell each read it as one word."""
    if re.fullmatch(r"[\w./:=,+-]+", text):
        return text
    if "'" not in text:
        return f"'{text}'"
    # The shells share no escape, so what stays live inside double quotes is blanked.
    return '"' + re.sub(r'["$`!\\]', "?", text) + '"'


def list_override(key: str, present: Sequence[object], *more: object) -> str:
    """The override that adds `more` to a list, ready to paste."""
    items = [str(item) for item in (*present, *more)]
    if any(re.search(r"""[,\[\]'"]|^null$""", item) for item in items):
        return yaml_override(key, items)
    return shell_word(f"{key}={','.join(items)}")


def yaml_override(key: str, value: object) -> str:
    """With no apostrophe left in it, single quotes protect it from every shell."""
    text = json.dumps(value, ensure_ascii=False).replace("'", "\\u0027")
    return shell_word(f"{key}={text}")


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
