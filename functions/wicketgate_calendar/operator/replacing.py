"""What an imported event becomes when the calendar already has its UID."""

from dataclasses import replace
from zoneinfo import ZoneInfo

from wicketgate.errors import shorten
from wicketgate_calendar import ics
from wicketgate_calendar.backend import Resource
from wicketgate_calendar.dynamodb import Entry
from wicketgate_calendar.events import Unreadable
from wicketgate_calendar.operator.ics_files import Component, entry_of, events_in, sequence_of, without_stamp

_SERIES = ""


def in_place_of(stored: Resource, entry: Entry, zone: ZoneInfo) -> Entry | str:
    """The entry with what it must not erase, or else a sentence on what replacing would lose."""
    uid, old, new = ics.values_of(entry.ics, "UID")[0], _by_occurrence(stored.ics), _by_occurrence(entry.ics)
    if sign := _sign_of_being_older(new, old):
        return f"UID {shorten(uid)}: the stored version is newer (by {sign})"
    if _SERIES not in new:
        # An invitation to one occurrence, or a change to one, comes as a file of its own.
        try:
            entry = replace(entry_of(uid, list((old | new).values()), zone), source_hash=entry.source_hash)
        except Unreadable as cause:
            return f"UID {shorten(uid)}: with the stored occurrences, {cause}"
    if attendees := ics.invited(stored.ics):
        entry = replace(entry, ics=ics.with_attendees(entry.ics, attendees, entry.source_hash[:16]))
    return replace(entry, replaces_etag=stored.etag)


def _by_occurrence(text: str) -> dict[str, Component]:
    """The latest version of each."""
    events = sorted(events_in(text), key=_revision)
    return {_value(event, "RECURRENCE-ID"): event for event in events}


def _value(event: Component, name: str) -> str:
    return next((value.strip() for _, value in ics.event_properties(event.lines, name)), "")


def _sign_of_being_older(new: dict[str, Component], old: dict[str, Component]) -> str | None:
    for occurrence in new.keys() & old.keys():
        now, before = new[occurrence], old[occurrence]
        if (gain := sequence_of(now.lines) - sequence_of(before.lines)) < 0:
            return "SEQUENCE"
        if gain == 0 and "" < _value(now, "LAST-MODIFIED") < _value(before, "LAST-MODIFIED"):
            return "LAST-MODIFIED"
    # Deleting a moved occurrence changes the series. If that is as it was, the file dates from before the move.
    if _SERIES in old.keys() & new.keys() and _as_exported(new[_SERIES]) == _as_exported(old[_SERIES]):
        dropped = (old[occurrence] for occurrence in old.keys() - new.keys())
        if any(_revision(each) > _revision(new[_SERIES]) for each in dropped):
            return "a changed occurrence"
    return None


def _revision(event: Component) -> tuple[int, str]:
    return sequence_of(event.lines), _value(event, "LAST-MODIFIED")


def _as_exported(event: Component) -> bytes:
    return without_stamp(line for line in event.lines if ics.parts(line)[0] not in ("ATTENDEE", ics.REVISION))
