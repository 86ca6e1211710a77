"""Reads a date as people and spreadsheets write it, in each order of day, month and year that it may have."""

import re
from datetime import date, datetime
from functools import cache
from typing import NamedTuple

from archive.catalogue.records import fold

ORDERS = ("dmy", "mdy", "ymd")
ANY_ORDER = ""
MAX_DATE_CHARACTERS = 60
LANGUAGES = "en de fr es it pt nl da nb sv fi pl cs hu ro tr el ru uk ca cy ga id"

_TIME = re.compile(r"(?:t|,? )([0-9]{1,2}):([0-9]{2})(:[0-9.]+)? ?(?:([ap])\.?m\.?)? ?(z|utc|[-+][0-9:]{2,5})?$")
_PIECE = re.compile(r"[0-9]+|[^-0-9 ./,'’年月日년월일]+")
_FILLERS = frozenset({"st", "nd", "rd", "th", "er", "of", "the", "de", "del", "r", "г"})


class WrittenDate(NamedTuple):
    """One reading of a date. Its year may lack the century, and its day may be unknown."""

    year: str
    month: int
    day: int | None = None
    time: str = ""

    @property
    def lacks_century(self) -> bool:
        return len(self.year) == 2

    def iso(self, earliest_year: int | None = None) -> str:
        """Write it as ISO 8601 does. A year of two digits falls in the hundred years from `earliest_year`."""
        year = self.year
        if self.lacks_century and earliest_year:
            year = str(earliest_year + (int(year) - earliest_year) % 100)
        return f"{year}-{self.month:02}" + ("" if self.day is None else f"-{self.day:02}{self.time}")

    def exists(self) -> bool:
        if not re.fullmatch("([12][0-9])?[0-9]{2}", self.year):
            return False
        try:
            date(int(self.year) + 2000 * self.lacks_century, self.month, 1 if self.day is None else self.day)
        except (ValueError, OverflowError):
            return False
        return True


def read_date(text: str) -> dict[str, WrittenDate]:
    """Return the dates that a text may mean, by their order, or under `ANY_ORDER` if the text itself shows it."""
    if len(text) > MAX_DATE_CHARACTERS or not re.search(r"\d\d", text):
        return {}
    text, time = _split_time(fold(text))
    pieces = _PIECE.findall(text)
    numbers = [piece for piece in pieces if piece.isascii() and piece.isdigit()]
    words = [piece for piece in pieces if piece not in numbers and piece not in _FILLERS]
    if "," in text and not words:  # a list, or a number
        return {}
    readings = _with_month_name(words, numbers) if words else _in_numbers(numbers)
    return {order: each._replace(time=time) for order, each in readings.items() if each.exists()}


def _split_time(text: str) -> tuple[str, str]:
    """Split off a time of day, and write it with 24 hours. Midnight is what spreadsheets give for no time at all."""
    if not (found := _TIME.search(text)):
        return text, ""
    hour, minute, seconds, half, zone = found.groups("")
    time = f"{int(hour) % 12 + 12 * (half == 'p') if half else int(hour):02}:{minute}{seconds}"
    return text[: found.start()], f" {time}{zone.upper()}" if time.strip("0:.") else ""


def _in_numbers(numbers: list[str]) -> dict[str, WrittenDate]:
    match numbers, [max(len(number), 2) for number in numbers]:
        case [digits], [8]:
            return {ANY_ORDER: WrittenDate(digits[:4], int(digits[4:6]), int(digits[6:]))}
        case ([year, month], [4, 2]) | ([month, year], [2, 4]):
            return {ANY_ORDER: WrittenDate(year, int(month))}
        case [year, month, day], [4, 2, 2]:
            return {ANY_ORDER: WrittenDate(year, int(month), int(day))}
        case [first, second, third], [2, 2, 2 | 4]:
            return {
                "dmy": WrittenDate(third, int(second), int(first)),
                "mdy": WrittenDate(third, int(first), int(second)),
                "ymd": WrittenDate(first, int(second), int(third)),
            }
    return {}


def _with_month_name(words: list[str], numbers: list[str]) -> dict[str, WrittenDate]:
    names = _calendar_names()
    months = [month for word in words if (month := names.get(word))]
    if len(months) != 1 or not all(word in names for word in words):
        return {}
    match numbers:
        case [year] if int(year) > 31:  # "May 12" may lack its year or its day
            return {ANY_ORDER: WrittenDate(year, months[0])}
        case [first, second]:
            year, day = (first, second) if len(first) == 4 else (second, first)
            return {ANY_ORDER: WrittenDate(year, months[0], int(day))}
    return {}


@cache
def _calendar_names() -> dict[str, int]:
    """Return each month's number by its names in `LANGUAGES`, and 0 for a weekday's. Contested names are left out."""
    from icu4py.messageformat import MessageFormat

    meanings: dict[str, set[int]] = {}
    weekdays: set[str] = set()
    for language in LANGUAGES.split():
        message = MessageFormat("{0,date,EEEE EEE|MMMM MMM LLLL LLL}", language)
        for month in range(1, 13):  # the 15ths of a year's months fall on every day of the week
            weekday, month_names = fold(message.format({"0": datetime(2001, month, 15)})).split("|")
            weekdays.update(_PIECE.findall(weekday))
            for name in _PIECE.findall(month_names):
                meanings.setdefault(name, set()).add(month)
    return dict.fromkeys(weekdays, 0) | {name: min(months) for name, months in meanings.items() if len(months) == 1}
