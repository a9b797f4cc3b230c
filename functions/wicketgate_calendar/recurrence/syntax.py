"""Components and values. Only what is asked for is interpreted, so an odd alarm or X- property does no harm."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from wicketgate_calendar.events import Unreadable
from wicketgate_calendar.ics import lines_of, parts
from wicketgate_calendar.recurrence.budget import Budget

DAY = timedelta(days=1)
_TIMES = {"DTSTART", "DTEND", "EXDATE", "RDATE", "RECURRENCE-ID"}
_PARAMETER = re.compile(r';([A-Za-z0-9-]+)=(?:"([^"]*)"|([^;]*))')
_FREE_TEXT = re.compile(r"X-|(DESCRIPTION|LOCATION|COMMENT)[;:]", re.IGNORECASE)
_DECIDES_TIMES = re.compile(r"DT(START|END)|DURATION|R(RULE|DATE)|EX(RULE|DATE)|RECURRENCE-ID|CLASS|BEGIN|END\b")
_TIME = re.compile(r"\d{8}(T\d{6}Z?)?")
_DURATION = re.compile(r"([+-]?)P(?=.*\d)(?:(\d+)W)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?)?")


class Property(NamedTuple):
    parameters: str
    value: str

    def parameter(self, name: str) -> str:
        given = _PARAMETER.findall(self.parameters)
        return next((quoted or plain for key, quoted, plain in given if key.upper() == name), "")


@dataclass
class Component:
    name: str
    properties: dict[str, list[Property]] = field(default_factory=dict)
    children: list["Component"] = field(default_factory=list)

    def every(self, name: str) -> list[Property]:
        return [one for one in self.properties.get(name, []) if one.value]

    def one(self, name: str) -> Property | None:
        found = self.every(name)
        if len(set(found)) > 1:
            raise Unreadable(f"{name} is given twice")
        return found[0] if found else None

    def value(self, name: str) -> str:
        found = self.every(name)
        return found[0].value if found else ""


class Length(NamedTuple):
    days: timedelta
    """On the wall clock, where a day may have 23 or 25 hours."""
    exact: timedelta


def parse(ics: str, budget: Budget) -> Component:
    budget.spend(len(ics) // 25)
    lines = lines_of(ics.removeprefix("\ufeff"))
    budget.spend(2 * len(lines))
    root = Component("")
    inside, is_in_free_text = [root], False
    for line in filter(str.strip, lines):
        name, parameters, value = parts(line)
        if name in _TIMES:
            # Some writers leave a TZID such as (UTC+01:00) unquoted. A time never holds a colon.
            parameters, _, value = line[len(name) :].rpartition(":")
        value = value.strip()
        # Some writers leave raw line breaks in an address or a description.
        goes_on = is_in_free_text and not name and not _DECIDES_TIMES.match(line)
        is_in_free_text = goes_on or bool(_FREE_TEXT.match(line))
        if name == "BEGIN":
            inside[-1].children.append(Component(value.upper()))
            inside.append(inside[-1].children[-1])
        elif name == "END":
            if len(inside) == 1 or inside.pop().name != value.upper():
                raise Unreadable("BEGIN and END do not match")
        elif name:
            inside[-1].properties.setdefault(name, []).append(Property(parameters, value))
        elif not is_in_free_text:
            raise Unreadable("a line is not iCalendar")
    if len(inside) > 1 or [child.name for child in root.children] != ["VCALENDAR"]:
        raise Unreadable("it is not one complete VCALENDAR")
    return root.children[0]


def text(value: str) -> str:
    return re.sub(r"\\([\\;,nN])", lambda found: "\n" if found[1] in "nN" else found[1], value)


def wall_time(value: str) -> datetime:
    """A date or time as written, without its zone."""
    if not _TIME.fullmatch(value):
        raise Unreadable("a date or time is malformed")
    return datetime.fromisoformat(value.removesuffix("Z"))


def duration(value: str) -> Length:
    found = _DURATION.match(value.upper()) if len(value) < 40 else None
    if not found or found.end() < len(value):
        raise Unreadable("a duration is malformed")
    weeks, days, hours, minutes, seconds = (int(number or 0) for number in found.groups()[1:])
    length = Length(timedelta(weeks=weeks, days=days), timedelta(hours=hours, minutes=minutes, seconds=seconds))
    if found[1] == "-" and any(length):
        raise Unreadable("it ends before it starts")
    return length


def moved(time: datetime, by: timedelta) -> datetime:
    """For bounds, which stop at the ends of the calendar instead of overflowing."""
    try:
        return time + by
    except OverflowError:
        return datetime.max if by > timedelta() else datetime.min  # noqa: DTZ901
