"""A series, less its exclusions, with its overrides put in."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import chain
from typing import NamedTuple
from zoneinfo import ZoneInfo

from wicketgate_calendar.events import Occurrence, Outline, Unreadable
from wicketgate_calendar.recurrence.budget import Budget
from wicketgate_calendar.recurrence.rules import Rule
from wicketgate_calendar.recurrence.syntax import DAY, Component, Length, moved, parse
from wicketgate_calendar.recurrence.versions import Moment, Times, Version
from wicketgate_calendar.recurrence.zones import KnownZone, Zones

_FOR_EVER = datetime.max.replace(tzinfo=UTC)
_FURTHEST_EAST = timedelta(hours=13)
_COUNTED_FOR = 100 * 365 * DAY
"""A COUNT that lasts longer is outlined as having no end."""


class _Stretch(NamedTuple):
    """The part of a series that one version governs: its own, or an override with RANGE=THISANDFUTURE."""

    version: Version
    since: datetime
    before: datetime
    shift: timedelta


class Series:
    def __init__(self, ics: str, calendar_zone: ZoneInfo, budget: Budget) -> None:
        calendar = parse(ics, budget)
        # Later versions replace earlier ones.
        events = sorted((one for one in calendar.children if one.name == "VEVENT"), key=_revision)
        if len({one.value("UID") for one in events}) != 1:
            raise Unreadable("it does not hold the events of exactly one UID")
        self._budget = budget
        budget.spend(30 * len(events))
        times, zone = Times(Zones(calendar, budget), budget), KnownZone(calendar_zone)
        masters = [one for one in events if not one.every("RECURRENCE-ID")]
        self._master = Version(masters[-1], times, zone) if masters else None
        self._zone = self._master.start.zone if self._master else zone
        self._overrides = {
            self._in_series(times.moment(replaces, self._zone)).utc: Version(one, times, zone, self._master)
            for one in events
            if (replaces := one.one("RECURRENCE-ID"))
        }
        self._rules: list[Rule] = []
        self._dates: list[tuple[Moment, Length | None]] = []
        self._excluded: set[date] = set()
        if self._master:
            self._read_recurrence(self._master, times)
            self._drop_deleted_overrides(self._master)

    def within(self, start: datetime, end: datetime) -> Iterator[Occurrence]:
        overrides = (one.itself() for one in self._overrides.values() if not one.cancelled)
        regular = (
            one
            for stretch in self._stretches()
            if not stretch.version.cancelled
            for one in self._near(stretch, start, end)
        )
        return (one for one in chain(overrides, regular) if one.overlaps(start, end))

    def outline(self) -> Outline:
        versions = [*filter(None, [self._master]), *self._overrides.values()]
        dates = self._dates + [(last, None) for last in map(self._last, self._rules) if last]
        endless = len(dates) < len(self._dates) + len(self._rules)
        bounds = [one.itself() for one in versions]
        for stretch in self._stretches():
            self._budget.spend(10 * len(dates))
            bounds += [self._placed(stretch, *one) for one in dates if stretch.since <= one[0].utc]
            if stretch.before < _FOR_EVER:
                bounds.append(self._placed(stretch, Moment(self._zone.to_wall(stretch.before), self._zone), None))
        first = versions[0]
        once = len(versions) == 1 and not self._rules and len(self._dates) <= 1 and not self._excluded
        return Outline(
            start=min(one.start for one in bounds),
            end=None if endless else max(one.end for one in bounds),
            private=any(one.private for one in versions),
            only=first.itself() if once and not first.cancelled and not first.start.floating else None,
        )

    def _read_recurrence(self, master: Version, times: Times) -> None:
        event, start = master.component, master.start
        if event.every("EXRULE"):
            raise Unreadable("EXRULE is not supported")
        self._rules = [
            Rule(one.value, start.wall, self._until_on_the_wall, self._budget) for one in event.every("RRULE")
        ]
        added = [(self._in_series(one), length) for one, length in times.listed(event, "RDATE", self._zone)]
        self._dates = [*added, (start, None)]
        for one, _ in times.listed(event, "EXDATE", self._zone):
            self._excluded.add(one.wall.date() if one.is_date else self._in_series(one).utc)
        # Some programs delete a series by ending it before its first day.
        if self._rules and all(rule.until and rule.until.date() < start.wall.date() for rule in self._rules):
            self._excluded.add(start.utc)

    def _drop_deleted_overrides(self, master: Version) -> None:
        """Some programs exclude every occurrence that they override, so only a later exclusion deletes one."""
        for original, override in list(self._overrides.items()):
            is_earlier = _revision(override.component)[0] < _revision(master.component)[0]
            if is_earlier and not override.onward and self._is_excluded(original):
                del self._overrides[original]

    def _is_excluded(self, original: datetime) -> bool:
        return not self._excluded.isdisjoint([original, self._zone.to_wall(original).date()])

    def _until_on_the_wall(self, utc: datetime) -> datetime:
        wall = self._zone.to_wall(utc)
        if self._master and self._master.start.is_date and (last_day := _last_day(utc, wall)):
            return last_day
        # The second 01:30 of a night comes after the first 01:45, which the rule must still reach.
        repeated = utc.replace(tzinfo=UTC) - self._zone.to_utc(wall)
        while repeated and self._zone.to_utc(wall + timedelta(minutes=1)) < utc.replace(tzinfo=UTC):
            self._budget.spend(5)
            wall += timedelta(minutes=1)
        return wall

    def _in_series(self, moment: Moment) -> Moment:
        """Exporters name occurrences of timed series by their date, and those of all-day series by a time."""
        if not self._master or self._master.start.is_date == moment.is_date:
            return moment
        wall = moment.wall if moment.wall.time() == time() else self._zone.to_wall(moment.utc)
        day = wall if wall.time() == time() else moment.wall
        return Moment(datetime.combine(day, self._master.start.wall.time()), self._zone)

    def _stretches(self) -> Iterator[_Stretch]:
        if not self._master:
            return
        version, since, shift = self._master, datetime.min.replace(tzinfo=UTC), timedelta()
        for original, override in sorted(self._overrides.items()):
            if override.onward:
                yield _Stretch(version, since, original, shift)
                version, since = override, original
                shift = self._zone.to_wall(override.start.utc) - self._zone.to_wall(original)
        yield _Stretch(version, since, _FOR_EVER, shift)

    def _near(self, stretch: _Stretch, start: datetime, end: datetime) -> Iterator[Occurrence]:
        # No wall clock is a whole day from UTC.
        low = moved(start.replace(tzinfo=None), -sum(stretch.version.length, DAY + stretch.shift))
        high = moved(end.replace(tzinfo=None), DAY - stretch.shift)
        self._budget.spend(5 * len(self._rules))
        ruled = ((Moment(wall, self._zone), None) for rule in self._rules for wall in rule.between(low, high))
        seen = set()
        for moment, length in chain(self._dates, ruled):
            self._budget.spend(10)
            original = moment.utc
            if original in seen or original in self._overrides or not stretch.since <= original < stretch.before:
                continue
            seen.add(original)
            if not self._is_excluded(original):
                yield self._placed(stretch, moment, length)

    def _placed(self, stretch: _Stretch, moment: Moment, length: Length | None) -> Occurrence:
        if stretch.shift:
            return stretch.version.at(self._zone.to_wall(moment.utc) + stretch.shift, self._zone, length)
        return stretch.version.at(moment.wall, moment.zone, length)

    def _last(self, rule: Rule) -> Moment | None:
        start = self._dates[-1][0].wall
        last = rule.counted_out(rule.until or moved(start, _COUNTED_FOR)) or rule.until
        return Moment(max(start, last), self._zone) if last else None


def _last_day(utc: datetime, wall: datetime) -> datetime | None:
    """For an all-day series, writers give the first or the last second of that day in a zone that they do not name."""
    for since_midnight in (timedelta(), DAY - timedelta(seconds=1)):
        midnight = utc - since_midnight
        if (wall - since_midnight).time() == time():
            return wall
        if midnight.second == 0 and midnight.minute % 15 == 0:
            return datetime.combine(moved(midnight, _FURTHEST_EAST), time())
    return None


def _revision(event: Component) -> tuple[int, str]:
    return int(event.value("SEQUENCE") or 0), event.value("LAST-MODIFIED") or event.value("DTSTAMP")
