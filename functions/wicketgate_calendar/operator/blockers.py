"""What is stored for an event that an import cannot read, so that reads count it and its time is not called free."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from wicketgate_calendar import ics
from wicketgate_calendar.dynamodb import Entry
from wicketgate_calendar.events import Outline, Unreadable, event_id
from wicketgate_calendar.recurrence import outline

_MARK = "X-WICKETGATE-UNREADABLE"
_ALL_TIME = Outline(datetime.min.replace(tzinfo=UTC), None, private=True, only=None)
_TIMES = ("DTSTART", "DTEND", "DURATION")
_REPEATING = ("RRULE", "RDATE", "RECURRENCE-ID")


def blocker_id(blocked_id: str) -> str:
    """Its own, since an earlier version of the event may be stored and readable."""
    return event_id(f"{_MARK}:{blocked_id}")


def is_blocker(text: str) -> bool:
    return bool(ics.values_of(text, _MARK)) and not ics.values_of(text, "DTSTART")


def blocker_for(uid: str, lines: list[str], sequence: int, zone: ZoneInfo) -> Entry:
    own_id = blocker_id(event_id(uid.encode(errors="backslashreplace").decode()))
    span = _span(lines, zone)
    return Entry(own_id, _event([f"UID:{own_id}", f"{_MARK}:1"]), span, f"{sequence}/{span.start}/{span.end}")


def blocked_sequence(source_hash: str) -> int:
    return int(source_hash.partition("/")[0])


def _span(lines: list[str], zone: ZoneInfo) -> Outline:
    """As narrow as the event's own times allow. Zones are left out, for which the stored margin makes up."""
    starts = list(ics.event_properties(lines, "DTSTART"))
    times = [
        f"{name}:{value.rpartition(':')[2].encode(errors='replace').decode()}"
        for name in _TIMES
        for _, value in ics.event_properties(lines, name)
    ]
    try:
        first = outline(_event(["UID:x", *times]), zone) if len(starts) == 1 else _ALL_TIME
    except Unreadable:
        return _ALL_TIME
    repeats = any(line.upper().startswith(_REPEATING) for line in lines)
    is_whole = lines[-1:] == ["END:VEVENT"]
    return Outline(first.start, first.end if is_whole and not repeats else None, private=True, only=None)


def _event(lines: list[str]) -> str:
    return ics.calendar_of(["BEGIN:VEVENT", *lines, "END:VEVENT"])
