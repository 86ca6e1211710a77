"""Finds a table's columns of dates and rewrites them as ISO 8601, and warns of numbers that can be read two ways."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from archive.catalogue.dates import ANY_ORDER, ORDERS, read_date
from archive.catalogue.records import field_id, is_description, is_title, split_values
from archive.catalogue.tables import Table
from archive.catalogue.values import read_number, read_period
from archive.errors import InvalidInput

ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_DATE_NAME = re.compile("(?<!up)(?<!candi)date|datum|fecha|дата|日付|日期|year|jahr")
_CODE_NAME = re.compile("identifier|number|nummer|version|duration|timecode|location")
_MAY_BE_A_CODE = re.compile(r"\W*\d+(\W+\d+)?\W*")  # such as 19870512, 2001/02 or 1234.5
_THOUSAND_OR_DECIMAL = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")


@dataclass(frozen=True)
class DateOptions:
    """What a person has said about a file's dates."""

    order: str | None = None  # one of ORDERS
    earliest_year: int | None = None  # the first of the hundred in which a year of two digits falls
    text_columns: Collection[str] = ()  # hold no dates, whatever they look like


def normalise_columns(table: Table, options: DateOptions) -> list[str]:
    """Rewrite the table's dates, and return the names of their columns. Raises `InvalidInput` for an ambiguous date."""
    kept = set(map(field_id, options.text_columns))
    date_columns = []
    for name in table.columns.values():
        if field_id(name) in kept or is_title(name) or is_description(name):
            continue
        column = _Column(table, name)
        if column.holds_dates():
            column.rewrite_dates(options)
            date_columns.append(name)
        else:
            column.warn_of_numbers()
    return date_columns


class _Column:
    def __init__(self, table: Table, name: str) -> None:
        self._table, self._name = table, name
        self._places: dict[str, str] = {}  # where each distinct value or item of a list first stands
        for row in table.rows:
            for value in row.fields.get(name, ()):
                for item in split_values(value):
                    self._places.setdefault(item, row.place)
        self._dates = {item: readings for item in self._places if (readings := read_date(item))}

    def holds_dates(self) -> bool:
        """Whether its name says so, or else at least half of its distinct values can be nothing but dates."""
        if _DATE_NAME.search(field_id(self._name)):
            return True
        clear = {item for item in self._dates if not _MAY_BE_A_CODE.fullmatch(item)}
        if not clear or _CODE_NAME.search(field_id(self._name)):
            return False
        return len(clear) >= sum(item not in clear and not read_period(item) for item in self._places)

    def rewrite_dates(self, options: DateOptions) -> None:
        orders = {options.order} if options.order else self._evident_orders()
        written = {item: self._iso(item, orders, options) for item in self._dates}
        for row in self._table.rows:
            if values := row.fields.get(self._name):
                lists = [split_values(value) for value in values]
                row.fields[self._name] = list(dict.fromkeys(written.get(item, item) for each in lists for item in each))
        if others := [item for item in self._places if item not in written and not read_period(item)]:
            more = f", like {len(others) - 1:,} more," if len(others) > 1 else ""
            advice = ". If it is a spreadsheet's count of days, format the column as dates" * others[0].isdigit()
            self._warn(others[0], f"is no date, so it{more} is kept as it is{advice}")

    def warn_of_numbers(self) -> None:
        if item := next(filter(_THOUSAND_OR_DECIMAL.fullmatch, self._places), None):
            number = f"{read_number(item)}".removesuffix(".0")
            self._warn(item, f"counts as {number} for >= and <=. If that is wrong, don't group thousands or use commas")

    def _evident_orders(self) -> set[str]:
        """Return the orders that fit all of the column's dates, or every order if none does."""
        open_dates = {item: readings for item, readings in self._dates.items() if ANY_ORDER not in readings}
        orders, witness = set(ORDERS), ""
        for item, readings in open_dates.items():
            if not orders <= readings.keys():
                orders, witness = orders & readings.keys(), item
        if not orders:
            return set(ORDERS)
        is_in_doubt = any(len(set(readings.values())) > 1 for readings in open_dates.values())
        if len(orders) == 1 and is_in_doubt:
            self._warn(witness, f"is written {ORDER_NAMES[min(orders)]}, so the whole column is read that way")
        elif "dmy" in orders and is_in_doubt and all(re.match(r"\d+\. ?\d+\. ?\d+", item) for item in open_dates):
            self._warn(next(iter(open_dates)), "has dots, so it is read day first. If that is wrong, give --date-order")
            return {"dmy"}
        return orders

    def _iso(self, item: str, orders: set[str], options: DateOptions) -> str:
        readings = {order: each for order, each in self._dates[item].items() if order in orders or order == ANY_ORDER}
        escape = f"If the column holds no dates, give --text {self._name!r}"
        if not readings:
            raise InvalidInput(self._about(item, f"is no date if it is written {ORDER_NAMES[min(orders)]}. {escape}"))
        lacks_century = options.earliest_year is None and any(each.lacks_century for each in readings.values())
        century = "--earliest-year with the first year that a date of two digits may mean, such as 1930"
        if len(set(readings.values())) > 1:
            flags = [f"--date-order {order} for {each.iso(options.earliest_year)}" for order, each in readings.items()]
            advice = f"{' or '.join(flags)}{f', and {century}' if lacks_century else ''}"
            raise InvalidInput(self._about(item, f"is an ambiguous date. Give {advice}. {escape}"))
        if lacks_century:
            raise InvalidInput(self._about(item, f"is an ambiguous date, without a century. Give {century}. {escape}"))
        return next(iter(readings.values())).iso(options.earliest_year)

    def _about(self, item: str, remark: str) -> str:
        return f"{self._places[item]}: {item[:60]!r} in the column {self._name!r} {remark}"

    def _warn(self, item: str, remark: str) -> None:
        self._table.warnings.append(self._about(item, remark))
