"""What a TZID means. Definitions belong to one resource, since two may give one name to different zones."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Protocol
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from wicketgate_calendar.events import Unreadable
from wicketgate_calendar.recurrence.budget import Budget
from wicketgate_calendar.recurrence.rules import Rule
from wicketgate_calendar.recurrence.syntax import DAY, Component, moved, text, wall_time

_IANA_NAME = re.compile(r"[A-Z][\w+-]{1,30}(/[\w+-]{1,30}){0,2}", re.ASCII)
_OFFSET = re.compile(r"([+-])([01]\d|2[0-3])([0-5]\d)([0-5]\d)?")


class Zone(Protocol):
    def to_utc(self, wall: datetime) -> datetime:
        """A time that is skipped or repeated takes the offset from before the change (RFC 5545 3.3.5)."""

    def to_wall(self, utc: datetime) -> datetime: ...


@dataclass(frozen=True)
class KnownZone:
    zone: tzinfo

    def to_utc(self, wall: datetime) -> datetime:
        return wall.replace(tzinfo=self.zone, fold=0).astimezone(UTC)

    def to_wall(self, utc: datetime) -> datetime:
        return utc.replace(tzinfo=UTC).astimezone(self.zone).replace(tzinfo=None)


class _Observance:
    def __init__(self, component: Component, budget: Budget) -> None:
        self.before = _offset(component.value("TZOFFSETFROM"))
        self.after = _offset(component.value("TZOFFSETTO"))
        self.start = wall_time(component.value("DTSTART"))
        listed = [value for one in component.every("RDATE") for value in one.value.split(",")]
        self._dates = [self.start, *map(wall_time, listed)]
        self._rules = [
            Rule(one.value, self.start, lambda utc: utc + self.before, budget) for one in component.every("RRULE")
        ]

    def onsets(self, high: datetime) -> list[datetime]:
        """Those of the two years up to `high`, and at least the last before them."""
        found = list(self._dates)
        for rule in self._rules:
            last = min(high, rule.until or high, rule.counted_out(high) or high)
            low = moved(last, -740 * DAY)
            recent = list(rule.between(low, last))
            found += recent or rule.between(self.start, low)
        return found


class DefinedZone:
    def __init__(self, component: Component, budget: Budget) -> None:
        self._observances = [
            _Observance(one, budget) for one in component.children if one.name in ("STANDARD", "DAYLIGHT")
        ]
        if not self._observances:
            raise Unreadable("a time zone is defined without offsets")
        self._initial = min(self._observances, key=lambda one: one.start).before
        self._budget = budget
        self._years: dict[int, list[tuple[datetime, timedelta, timedelta]]] = {}

    def to_utc(self, wall: datetime) -> datetime:
        passed = (after for utc, before, after in self._changes(wall) if wall - utc >= max(before, after))
        return (wall - next(passed, self._initial)).replace(tzinfo=UTC)

    def to_wall(self, utc: datetime) -> datetime:
        utc = utc.replace(tzinfo=None)
        return utc + next((after for change, _, after in self._changes(utc) if change <= utc), self._initial)

    def _changes(self, near: datetime) -> list[tuple[datetime, timedelta, timedelta]]:
        """When in UTC, and the offsets before and after. The latest comes first."""
        if near.year not in self._years:
            high = moved(near.replace(month=12, day=31), 3 * DAY)
            changes = [
                (moved(onset, -one.before), one.before, one.after)
                for one in self._observances
                for onset in one.onsets(high)
            ]
            self._budget.spend(3 * len(changes))
            self._years[near.year] = sorted(changes, reverse=True)
        self._budget.spend(1 + len(self._years[near.year]) // 8)
        return self._years[near.year]


class Zones:
    def __init__(self, calendar: Component, budget: Budget) -> None:
        self._definitions = {text(one.value("TZID")): one for one in calendar.children if one.name == "VTIMEZONE"}
        self._budget = budget
        self._found: dict[str, Zone] = {}

    def named(self, name: str) -> Zone:
        if name not in self._found:
            self._budget.spend(1000)
            self._found[name] = self._find(text(name).strip())
        return self._found[name]

    def _find(self, name: str) -> Zone:
        if (name not in self._definitions or outranks_definition(name)) and (known := known_zone(name)):
            return known
        if name not in self._definitions:
            raise Unreadable("a time zone is not defined")
        return DefinedZone(self._definitions[name], self._budget)


def outranks_definition(name: str) -> bool:
    """Exporters cut a definition down to the rules of one year. But a name such as EST means whatever they define."""
    return not re.fullmatch("[A-Z]{2,4}", name) and known_zone(name) is not None


def known_zone(name: str) -> Zone | None:
    """For an IANA or Windows name."""
    # As in /mozilla.org/20050126_1/Europe/Berlin.
    names = ["/".join(name.split("/")[-size:]) for size in (3, 2, 1)] if name.startswith("/") else [name]
    if known := next(filter(None, map(_iana, names)), None):
        return known
    # Late, because importing it loads all of icalendar.
    from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

    return _iana(WINDOWS_TO_OLSON.get(name, ""))


def _iana(name: str) -> Zone | None:
    try:
        return KnownZone(ZoneInfo(name)) if _IANA_NAME.fullmatch(name) else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def _offset(value: str) -> timedelta:
    found = _OFFSET.fullmatch(value)
    if not found:
        raise Unreadable("a time zone's offset is malformed")
    size = timedelta(hours=int(found[2]), minutes=int(found[3]), seconds=int(found[4] or 0))
    return -size if found[1] == "-" else size
