"""The spellings of a date. Its value is the seconds since 1970 in UTC."""

import re
from datetime import UTC, datetime, timedelta
from math import nan

from .numbers import UNREADABLE, Readings

_EPOCH = datetime(1970, 1, 1)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>[0-5]\d(?:[.,]\d{1,9})?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_YEAR_FIRST, _DAY_NAME, _NAME_DAY, _EITHER_ORDER = (
    re.compile(_WEEKDAY + date + _TIME, re.ASCII)
    for date in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?|[a-z]{3})[-/.月](?P<day>\d\d?)日?",
        rf"{_DAY}\.?[-/ ]?(?P<month>[a-z]{{3,9}})[.,]?[-/ ]?{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.?[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
        # The look-ahead keeps out version numbers such as 1.2.10.
        rf"(?!(?:\d\.\d\d?|\d\d\.\d)\.\d\d(?!\d))"
        rf"(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark){_YEAR}",
    )
)
ISO_DATE = re.compile(
    r"[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d:[0-5]\d(?:\.\d{1,6})?(?:Z|[+-]\d\d:\d\d)?)?"
)
_SERIAL = re.compile(r"[1-9]\d{4}(?:[.,]\d+)?", re.ASCII)
# The day numbers of the years 1928 to 2099.
SERIAL_DAYS = (10228, 73051)
_MAY_BE_DATE = re.compile(r"\d{1,4}[-/. 年]|\d\d?[a-z]{2}|[a-z]{3,9}[-/., ]", re.IGNORECASE)


def read_date(text: str) -> Readings:
    """The value of clean text with the day first, and with the month first."""
    if ISO_DATE.fullmatch(text):
        value = read_iso(text)
        return value, value
    if not 6 <= len(text) <= 60 or not _MAY_BE_DATE.match(text):
        return UNREADABLE
    text = text.lower()
    if match := _EITHER_ORDER.fullmatch(text):
        day, month = int(match["day"]), int(match["month"])
        return _seconds(match, day, month), _seconds(match, month, day)
    for spelling in (_YEAR_FIRST, _DAY_NAME, _NAME_DAY):
        if match := spelling.fullmatch(text):
            name = match["month"]
            month = int(name) if name.isdecimal() else _MONTHS.get(name, 0)
            value = _seconds(match, int(match["day"]), month)
            return value, value
    return UNREADABLE


def read_numeral(text: str) -> float:
    """The value of a date written as one number: 20240131, or a spreadsheet's 45322."""
    if len(text) == 8 and text.isdecimal():
        return read_iso(text)
    return read_serial(float(text.replace(",", "."))) if _SERIAL.fullmatch(text) else nan


def read_serial(days: float) -> float:
    """Spreadsheets count days from 1899-12-30, and keep the time of day to the second."""
    return float(round((days - 25569) * 86400))


def read_iso(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return nan
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def _seconds(match: re.Match[str], day: int, month: int) -> float:
    year, hour = int(match["year"]), int(match["hour"] or 0)
    if len(match["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    if match["half"]:
        if hour > 12:
            return nan
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    try:
        moment = datetime(year, month, day, hour, int(match["minute"] or 0))
    except ValueError:
        return nan
    offset = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
    seconds = timedelta(seconds=float((match["second"] or "0").replace(",", ".")))
    return (
        moment - _EPOCH + seconds + (offset if match["sign"] == "-" else -offset)
    ).total_seconds()


def format_datetime(seconds: float) -> str:
    """A datetime feature's value or threshold in ISO 8601: the date alone at midnight UTC."""
    try:
        moment = _EPOCH.replace(tzinfo=UTC) + timedelta(seconds=seconds)
    except (OverflowError, ValueError):
        # A split on missingness alone has a threshold beyond every date.
        return str(seconds)
    return moment.isoformat().removesuffix("T00:00:00+00:00").replace("+00:00", "Z")
