"""Read a column of dates as days. Where 01/02/2024 could be either month, it is an error."""

import numpy as np

from linreg_torch.errors import InputError
from linreg_torch.reading.dates import ORDERS, Dates, shown
from linreg_torch.reading.kinds import DATE, dates_in, kind_of
from linreg_torch.reading.missing import spells_missing
from linreg_torch.reading.options import Form
from linreg_torch.reading.table import Table
from linreg_torch.reading.values import Values, read_numbers, stray


def read_known(table: Table, name: str, known: Form | None) -> Values:
    """A column of new rows, as the numbers or the dates that it held in training."""
    return (read_days if known and known.is_date else read_numbers)(table, name, known)


def read_days(table: Table, name: str, known: Form | None = None) -> Values:
    spellings, dates = table.cells(name).spellings, dates_in(table, table.columns[name])
    missing = spells_missing(table, spellings.texts).to_numpy()
    order = _order(table, name, known, missing) if dates.is_open[~missing].any() else None
    first_year = (known and known.first_year) or dates.first_year(order or "dmy")
    days = np.where(missing, np.nan, dates.days(order or "dmy", first_year))
    if (is_stray := np.isnan(days) & ~missing).any():
        row = spellings.first_row(is_stray)
        if order and dates.is_open[spellings.codes[row]]:
            is_as_trained = table.request.precedent and known and known.order == order
            like = "in training" if is_as_trained else "in the rest of the column"
            raise InputError(
                f"{table.place(row, name)}: {spellings.texts[int(spellings.codes[row])]!r} is not "
                f"a date with the {ORDERS[order]}, as {like}. Fix the cell, or give the order in "
                "data.date_format: dmy, mdy or ymd."
            )
        raise stray(table, name, row, "a date", int(is_stray.sum()))
    if not known and not missing.all():
        _refuse_half_converted(table, name, dates)
        way = f" with the {ORDERS[order]}" if order else ""
        ends = np.floor(days) if table.columns[name].is_sampled else days  # a digest has each day
        way += f", from {shown(np.nanmin(ends))} to {shown(np.nanmax(ends))}"
        table.notes.append(f"Read {name!r} as dates{way}, in days since 1970-01-01.")
        middle = (np.nanmin(days) + np.nanmax(days)) / 2
        first_year = first_year or 1920 + round(middle / 365.25)  # for new rows' short years
    return Values(days[spellings.codes], Form(is_date=True, order=order, first_year=first_year))


def _order(table: Table, name: str, known: Form | None, missing: np.ndarray) -> str | None:
    declared = table.request.options.date_format
    if declared in ORDERS:
        return declared
    if known and known.order:
        return known.order
    dates, spellings = dates_in(table, table.columns[name]), table.columns[name].spellings
    orders = _possible_orders(dates, ~missing)
    if len(orders) > 1 and "ymd" not in orders and spellings.texts.str.contains(r"^\d+\.").any():
        return "dmy"  # no country puts the month first between points
    if len(orders) > 1:
        orders = [order for order in orders if order in _proved_elsewhere(table)] or orders
    readings = np.array([dates.days(order) for order in orders])
    if (differs := (np.ptp(readings, axis=0) > 0) & ~missing).any():
        row = spellings.first_row(differs)
        code = int(spellings.codes[row])
        meanings = dict(zip(map(shown, readings[:, code]), orders, strict=True))
        raise InputError(
            f"{table.place(row, name)}: {spellings.texts[code]!r} may be "
            f"{' or '.join(meanings)}, and no other date settles it. Use "
            + " or ".join(f"data.date_format={order}" for order in meanings.values())
        )
    return orders[0] if len(orders) == 1 else None  # such as 01/01/2024, which is one day anyway


def _possible_orders(dates: Dates, present: np.ndarray) -> list[str]:
    """Those under which most texts are dates."""
    chosen = dates.is_open & present
    readings = {order: dates.days(order)[chosen] for order in ORDERS}
    failures = {order: np.isnan(days).sum() for order, days in readings.items()}
    orders = [order for order in ORDERS if failures[order] == min(failures.values())]
    if "ymd" in orders[1:]:
        # 24/01/31 reads either way, but days that are taken for years scatter over decades.
        years = {order: len(np.unique(dates.fields(order)[0][chosen])) for order in orders}
        if years["ymd"] >= years[orders[0]] or failures["ymd"]:
            orders.remove("ymd")
    return orders


def _proved_elsewhere(table: Table) -> set[str]:
    if table.date_orders is None:
        table.date_orders = set()
        for name, cells in table.columns.items():
            has_a_say = cells.is_text and name not in table.repeated and table.request.heeds(name)
            if has_a_say and kind_of(table, name) == DATE:
                dates = dates_in(table, cells)
                orders = _possible_orders(dates, dates.is_open)
                table.date_orders.update(orders if dates.is_open.any() and len(orders) == 1 else [])
    return table.date_orders


def _refuse_half_converted(table: Table, name: str, dates: Dates) -> None:
    """A spreadsheet of another country converts the dates that it can swap, and leaves the rest."""
    converted, left = dates.settled[~np.isnan(dates.settled)], dates.open[:2, dates.is_open]
    if min(len(converted), left.shape[1]) < 3 or (left.max(axis=0) <= 12).any():
        return
    moments = np.floor(converted).astype(int).astype("M8[D]")
    if (moments - moments.astype("M8[M]")).astype(int).max() < 12:
        row = table.columns[name].spellings.first_row(dates.is_open)
        raise InputError(
            f"{table.place(row, name)}: dates past the 12th are written in another way than the "
            "rest, so a spreadsheet has likely swapped day and month in those. Write all alike."
        )
