"""RRULE (RFC 5545 3.3.10), in wall-clock time.

dateutil's rrule always walks from the first date, and cannot be stopped while it searches for a date that never
comes. Here any period of a rule is reached by arithmetic, and every step is paid for from a budget.
"""

import re
from calendar import isleap, monthrange
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from itertools import product

from wicketgate_calendar.events import Unreadable
from wicketgate_calendar.recurrence.budget import Budget
from wicketgate_calendar.recurrence.syntax import DAY, moved, wall_time

_WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
_SECONDS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600, "DAILY": 86400, "WEEKLY": 604800}
_MONTHS = {"MONTHLY": 1, "YEARLY": 12}
_RANGES = {
    "BYSECOND": (0, 60),
    "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23),
    "BYMONTH": (1, 12),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYSETPOS": (-366, 366),
}
_PARTS = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", "RSCALE", "SKIP", *_RANGES}
_BYDAY = re.compile(rf"([+-]?\d\d?)?({'|'.join(_WEEKDAYS)})")
_MALFORMED = "a recurrence rule is malformed"


class Rule:
    def __init__(self, value: str, start: datetime, to_wall: Callable[[datetime], datetime], budget: Budget) -> None:
        """`to_wall` turns an UNTIL in UTC into the wall time of `start`."""
        budget.spend(30 + len(value))
        given = _parts(value)
        self._start, self._budget = start, budget
        self._frequency = given["FREQ"]
        self._interval = int(given.get("INTERVAL", 1))
        # Some writers put a COUNT of 0 or -1 beside an UNTIL, to say that there is none.
        self.count = int(given["COUNT"]) if "COUNT" in given and int(given["COUNT"]) > 0 else None
        self.until = _until(given["UNTIL"], to_wall) if "UNTIL" in given else None
        if self._interval < 1 or ("COUNT" in given and not self.count and not self.until):
            raise Unreadable(_MALFORMED)
        self._week_start = _WEEKDAYS.index(given.get("WKST", "MO"))
        self._by = {name: _numbers(given[name], *_RANGES[name]) for name in _RANGES if name in given}
        self._weekdays = {self._weekday(one) for one in given["BYDAY"].split(",")} if "BYDAY" in given else set()
        self._seconds = _SECONDS.get(self._frequency, 0)
        self._periods_are_alike = (
            bool(self._seconds) and not self._by and (not self._weekdays or self._frequency == "WEEKLY")
        )
        self._take_days_from_start()
        self._times = self._times_in_period()

    def between(self, low: datetime, high: datetime) -> Iterator[datetime]:
        """Both bounds are included. The start of the series is left to the caller."""
        high = min(high, self.until or high)
        if high < max(low, self._start):
            return
        high = self.counted_out(high) or high
        for number in range(max(0, self._period_of(low)), self._period_of(high) + 1):
            yield from (one for one in self._period(number) if low <= one <= high)

    def counted_out(self, horizon: datetime) -> datetime | None:
        """The last occurrence that COUNT allows, or None if the count lasts beyond the horizon."""
        if self.count is None:
            return None
        # The start counts as the first, whether or not it fits the rule.
        left, number, last_number = self.count - 1, 0, self._period_of(horizon)
        while left and number <= last_number:
            found = self._period(number)
            if left <= len(found):
                return found[left - 1]
            # The first period may be cut short by the start, so it says nothing of the others.
            is_typical = self._periods_are_alike and number > 0 and len(found) > 0
            periods_passed = 1
            if is_typical:
                # Go straight to the period that holds the last occurrence.
                before_the_last = left - 1
                periods_passed = before_the_last // len(found)
            left -= periods_passed * len(found)
            number += periods_passed
        return None if left else self._start

    def _weekday(self, value: str) -> tuple[int, int]:
        found = _BYDAY.fullmatch(value.strip())
        if not found or not 0 < abs(int(found[1] or 1)) <= 53:
            raise Unreadable(_MALFORMED)
        return int(found[1] or 0) if self._frequency in _MONTHS else 0, _WEEKDAYS.index(found[2])

    def _take_days_from_start(self) -> None:
        if self._weekdays or self._by.keys() & {"BYMONTHDAY", "BYYEARDAY"}:
            return
        if self._frequency == "WEEKLY" or "BYWEEKNO" in self._by:
            self._weekdays = {(0, self._start.weekday())}
        elif self._frequency in _MONTHS:
            self._by["BYMONTHDAY"] = {self._start.day}
            if self._frequency == "YEARLY":
                self._by.setdefault("BYMONTH", {self._start.month})

    def _times_in_period(self) -> list[timedelta]:
        """From midnight, or from the top of the hour or minute. Units no shorter than the period only filter."""
        start = self._start
        units = [("BYHOUR", 3600, start.hour), ("BYMINUTE", 60, start.minute), ("BYSECOND", 1, start.second)]
        choices = [
            [size * one for one in sorted(self._by.get(name, {default})) if one < 60]
            for name, size, default in units
            if not 0 < self._seconds <= size
        ]
        times = [timedelta(seconds=sum(choice)) for choice in product(*choices)]
        self._budget.spend(2 * len(times))
        return times

    def _unit_of(self, moment: datetime) -> int:
        """Which year, month, week and so on it lies in, counted from the year 1, which began on a Monday."""
        if not self._seconds:
            return (moment.year * 12 + moment.month - 1) // _MONTHS[self._frequency]
        days = moment.toordinal() - 1 - (self._week_start if self._frequency == "WEEKLY" else 0)
        return (days * 86400 + moment.hour * 3600 + moment.minute * 60 + moment.second) // self._seconds

    def _period_of(self, moment: datetime) -> int:
        return (self._unit_of(moment) - self._unit_of(self._start)) // self._interval

    def _period(self, number: int) -> list[datetime]:
        self._budget.spend(5)
        unit = self._unit_of(self._start) + number * self._interval
        bases = [base for base in self._bases(unit) if self._allows(base)]
        size = len(bases) * len(self._times)
        positions = self._by.get("BYSETPOS")
        self._budget.spend(len(positions) if positions else size)
        chosen = (
            sorted({one - 1 if one > 0 else size + one for one in positions if abs(one) <= size})
            if positions
            else range(size)
        )
        found = (bases[index // len(self._times)] + self._times[index % len(self._times)] for index in chosen)
        return [one for one in found if one > self._start]

    def _bases(self, unit: int) -> list[datetime]:
        """The days of a period, or the start of one that is shorter than a day."""
        if self._frequency == "WEEKLY":
            first = unit * 7 + 1 + self._week_start
            self._budget.spend(7)
            return [datetime.fromordinal(day) for day in range(first, first + 7)]
        if self._seconds:
            days, seconds = divmod(unit * self._seconds, 86400)
            base = datetime.fromordinal(days + 1) + timedelta(seconds=seconds)
            units = [("BYHOUR", 3600, base.hour), ("BYMINUTE", 60, base.minute), ("BYSECOND", 1, base.second)]
            refused = any(
                self._seconds <= size and name in self._by and value not in self._by[name]
                for name, size, value in units
            )
            return [] if refused else [base]
        year, month = divmod(unit * _MONTHS[self._frequency], 12)
        months = [month + 1] if self._frequency == "MONTHLY" else sorted(self._by.get("BYMONTH", range(1, 13)))
        self._budget.spend(31 * len(months))
        firsts = [(date(year, one, 1).toordinal(), monthrange(year, one)[1]) for one in months]
        return [datetime.fromordinal(first + day) for first, size in firsts for day in range(size)]

    def _allows(self, day: datetime) -> bool:
        by = self._by
        if "BYMONTH" in by and day.month not in by["BYMONTH"]:
            return False
        if "BYMONTHDAY" in by and by["BYMONTHDAY"].isdisjoint(_in_month(day)):
            return False
        if self._weekdays and (0, day.weekday()) not in self._weekdays:
            ahead, back = _in_month(day) if self._frequency == "MONTHLY" or "BYMONTH" in by else _in_year(day)
            if self._weekdays.isdisjoint([((ahead + 6) // 7, day.weekday()), (back // 7, day.weekday())]):
                return False
        if "BYYEARDAY" in by and by["BYYEARDAY"].isdisjoint(_in_year(day)):
            return False
        if "BYWEEKNO" in by:
            # A week belongs to the year that holds its fourth day.
            ahead, back = _in_year(day + DAY * (3 - (day.weekday() - self._week_start) % 7))
            return not by["BYWEEKNO"].isdisjoint([(ahead + 6) // 7, back // 7])
        return True


def _in_month(day: datetime) -> tuple[int, int]:
    """Its position from the front, where 1 is the first, and from the back, where -1 is the last."""
    size = 28 + isleap(day.year) if day.month == 2 else 30 if day.month in (4, 6, 9, 11) else 31
    return day.day, day.day - size - 1


def _in_year(day: datetime) -> tuple[int, int]:
    position = day.toordinal() - date(day.year, 1, 1).toordinal() + 1
    return position, position - 366 - isleap(day.year)


def _parts(value: str) -> dict[str, str]:
    pairs = [part.strip().partition("=") for part in value.upper().split(";")]
    pairs = [pair for pair in pairs if pair[0] and not pair[0].startswith("X-")]
    given = {name: setting for name, _, setting in pairs}
    if len(given) < len(pairs) or given.keys() - _PARTS or given.get("FREQ") not in _SECONDS | _MONTHS:
        raise Unreadable(_MALFORMED)
    if given.get("RSCALE", "GREGORIAN") != "GREGORIAN" or given.get("SKIP", "OMIT") != "OMIT":
        raise Unreadable("RSCALE and SKIP are not supported")
    return given


def _numbers(value: str, lowest: int, highest: int) -> set[int]:
    numbers = {int(one) for one in value.split(",")}
    if min(numbers) < lowest or max(numbers) > highest or (lowest and 0 in numbers):
        raise Unreadable(_MALFORMED)
    return numbers


def _until(value: str, to_wall: Callable[[datetime], datetime]) -> datetime | None:
    written = wall_time(value)
    if moved(written, 2 * DAY).year == date.max.year:
        return None  # A common way to write "for ever".
    if "T" not in value:
        return datetime.combine(written, time(23, 59, 59))
    return to_wall(written) if value.endswith("Z") else written
