"""The calendars, and reading them."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from wicketgate.clients import Clients
from wicketgate.deadline import Deadline
from wicketgate.settings import Settings
from wicketgate_calendar.backend import Resource, too_many_events
from wicketgate_calendar.backends import open_backends
from wicketgate_calendar.config import CalendarConfig, CalendarGrant
from wicketgate_calendar.events import Occurrence, Unreadable
from wicketgate_calendar.ics import has_fixed_times
from wicketgate_calendar.recurrence import expand

logger = logging.getLogger(__name__)

_SECONDS_TO_ANSWER = 0.5
_MOST_OCCURRENCES = 100_000


@dataclass(frozen=True)
class Reading:
    found: list[tuple[Resource, Occurrence]]
    skipped: int


class Service:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self.calendars = settings.config.part(CalendarConfig).calendars
        self.clock = clients.clock
        self.backends = open_backends(settings, clients)

    def zone(self, calendar_id: str) -> ZoneInfo:
        return ZoneInfo(self.calendars[calendar_id].time_zone)

    def read(self, grant: CalendarGrant, start: datetime, end: datetime, deadline: Deadline) -> Reading:
        """Occurrences are cut at the grant's dates, so that nothing shows of the time outside them."""
        deadline = deadline.sparing(_SECONDS_TO_ANSWER)
        backend, zone = self.backends[grant.id], self.zone(grant.id)
        margin = backend.abilities.search_margin
        found: list[tuple[Resource, Occurrence]] = []
        skipped: dict[str, Resource] = {}
        for resource in backend.candidates(start - margin, end + margin, deadline):
            if not deadline.remaining or len(found) > _MOST_OCCURRENCES:
                raise too_many_events()
            try:
                occurrences = [resource.only] if resource.only else expand(resource.ics, zone, start, end, deadline)
            except Unreadable as error:
                logger.warning("%s in %s cannot be read: %s", resource.id, grant.id, error)
                skipped[resource.id] = resource
                continue
            found += [(resource, _clipped(one, grant)) for one in occurrences if one.overlaps(start, end)]
        if skipped and (start - margin < grant.start or grant.end < end + margin):
            # Even the count must not tell of an event that lies only in the margin outside the grant. But where
            # the server may have misplaced it, counting it is better than calling its time free.
            inside = backend.candidates(max(start - margin, grant.start), min(end + margin, grant.end), deadline)
            ids = {resource.id for resource in inside}
            skipped = {name: one for name, one in skipped.items() if name in ids or not has_fixed_times(one.ics)}
        return Reading(found, len(skipped))


def _clipped(one: Occurrence, grant: CalendarGrant) -> Occurrence:
    if grant.start <= one.start and one.end <= grant.end:
        return one
    return replace(one, start=max(one.start, grant.start), end=min(one.end, grant.end))
