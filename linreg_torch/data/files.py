"""Open the text files that users name."""

import math
from io import IncrementalNewlineDecoder
from pathlib import Path

from charset_normalizer import from_bytes

from linreg_torch.errors import InputError, did_you_mean

# The first that can decode the file wins. The detector's own ranking garbles short files.
LIKELY_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, encoding: str = "auto") -> str:
    """The file's text, with every line ending in a bare newline."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if not path.exists():
        beside = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"There is no file {path}.{did_you_mean(path.name, beside)}")
    if encoding == "auto":
        readings = from_bytes(path.read_bytes(), cp_isolation=LIKELY_ENCODINGS, threshold=math.inf)
        found = min(readings, key=lambda each: LIKELY_ENCODINGS.index(each.encoding), default=None)
        text = None if found is None else str(found)
    else:
        try:
            text = path.read_bytes().decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read as {encoding!r}: {error}.") from None
    if text is None or "\0" in text:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save a spreadsheet or an "
            "archive as CSV, or name the encoding with data.encoding."
        )
    return IncrementalNewlineDecoder(None, translate=True).decode(text.removeprefix("\ufeff"), True)
