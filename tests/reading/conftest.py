import pytest

from linreg_torch.data.choice import Choice
from linreg_torch.reading.kinds import kind_of
from linreg_torch.reading.labels import Labels
from linreg_torch.reading.options import ReadOptions, Request
from linreg_torch.reading.reader import read_table


@pytest.fixture
def values():
    """Every column of a table, typed as training would type it."""

    def values(given, wanted=(), **options):
        table, columns = read_table(given, Request(ReadOptions(**options), wanted)), {}
        for name in table.columns:
            column = Choice().read(table, name, kind_of(table, name))
            if isinstance(column, Labels):
                columns[name] = [
                    column.levels[code] if code >= 0 else None for code in column.codes
                ]
            else:
                columns[name] = [None if value != value else value for value in column.tolist()]
        return columns

    return values
