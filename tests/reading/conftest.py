from pathlib import Path

import pytest

from linreg_torch import InputError
from linreg_torch.data.choice import Choice
from linreg_torch.reading.kinds import kind_of
from linreg_torch.reading.options import ReadOptions, Request
from linreg_torch.reading.reader import read_table


def typed(given, wanted, options):
    table, columns = read_table(given, Request(ReadOptions(**options), wanted)), {}
    for name in table.columns:
        strip = Choice().strip(table, name, kind_of(table, name))
        cells = [value for part in strip.parts for value in part[:].tolist()]
        if strip.levels is None:
            columns[name] = [None if value != value else value for value in cells]
        else:
            columns[name] = [strip.levels[code] if code >= 0 else None for code in cells]
    return columns


@pytest.fixture
def values():
    """Every column of a table, typed as training would. A file must give the same in pieces."""

    def values(given, wanted=(), **options):
        if not isinstance(given, Path) or not given.is_file():
            return typed(given, wanted, options)
        in_pieces = options | {"stream": True, "piece_bytes": 1 + given.stat().st_size // 7}
        try:
            whole = typed(given, wanted, options)
        except InputError as error:
            with pytest.raises(InputError) as streamed:
                typed(given, wanted, in_pieces)
            assert str(streamed.value) == str(error)
            raise
        assert typed(given, wanted, in_pieces) == whole
        return whole

    return values
