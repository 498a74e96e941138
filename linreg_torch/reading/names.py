"""When two spellings are one name, or one level."""

import re
import unicodedata

_INVISIBLE = re.compile("[\0\u200b\u200e\u200f\ufeff]")


def tidy_name(name: str) -> str:
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", name)).split())


def name_key(name: str) -> str:
    """Names and levels match regardless of letter case, stray spaces and Unicode form."""
    return tidy_name(unicodedata.normalize("NFKC", name)).casefold()


def level_key(level: str) -> str:
    whole = re.fullmatch(r"(-?)(\d+)(\.0*)?", level)  # 4, 04 and 4.0 are one level
    return (
        whole[1] + (whole[2].lstrip("0") or "0") if whole else name_key(level).rstrip(".") or level
    )


def value_key(level: str) -> str:
    """What is left of a level after a spreadsheet has stored it: 1.50 is 1.5, and 9:30 09:30:00."""
    if re.fullmatch(r"-?\d+[.,]\d+", level):
        return repr(float(level.replace(",", ".")))
    time = re.fullmatch(r"0?(\d+:\d\d)(:00)?", level)
    return time[1] if time else level_key(level)
