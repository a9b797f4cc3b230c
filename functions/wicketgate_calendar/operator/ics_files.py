"""Splits a .ics file into one resource for each UID, and joins resources into one file."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from wicketgate.errors import OperatorError, shorten
from wicketgate_calendar import ics
from wicketgate_calendar.dynamodb import LARGEST_EVENT_BYTES, Entry
from wicketgate_calendar.events import Unreadable, event_id
from wicketgate_calendar.operator.blockers import blocker_for
from wicketgate_calendar.recurrence import outline
from wicketgate_calendar.recurrence.zones import outranks_definition

LARGEST_FILE_BYTES = 500_000_000
_ZONE_PARAMETER = re.compile(r';TZID=(?:"([^"]*)"|([^;]*))', re.IGNORECASE)


@dataclass
class Component:
    kind: str
    line: int
    zones: dict[str, list[str]]
    """Those of its own VCALENDAR, since a file may hold several."""
    lines: list[str] = field(default_factory=list)
    closed: bool = False


@dataclass(frozen=True)
class LeftOut:
    problem: str
    blocker: Entry


def _numbered_lines(data: bytes) -> Iterator[tuple[int, str]]:
    """Unfolded before it is decoded, because some programs fold in the middle of a character."""
    start, pieces = 0, [b""]
    for number, line in enumerate([*data.splitlines(), b"."], 1):
        if line[:1] in (b" ", b"\t"):
            pieces.append(line[1:])
        elif line:
            yield start, b"".join(pieces).decode("utf-8-sig", errors="surrogateescape")
            start, pieces = number, [line]


def _components(data: bytes) -> list[Component]:
    found: list[Component] = []
    zones: dict[str, list[str]] = {}
    cancels = False
    for number, line in _numbered_lines(data):
        marker = line.strip().upper()
        if marker == "BEGIN:VCALENDAR":
            zones, cancels = {}, False
        elif marker == "METHOD:CANCEL" and (not found or found[-1].closed):
            cancels = True
        elif marker in ("BEGIN:VEVENT", "BEGIN:VTIMEZONE", "BEGIN:VTODO", "BEGIN:VJOURNAL"):
            found.append(Component(marker.partition(":")[2], number, zones, [marker]))
        elif found and not found[-1].closed:
            current = found[-1]
            current.closed = marker == f"END:{current.kind}"
            current.lines.append(marker if current.closed else line)
            if current.closed and cancels and current.kind == "VEVENT":
                kept = (each for each in current.lines[1:] if ics.parts(each)[0] != "STATUS")
                current.lines = [current.lines[0], "STATUS:CANCELLED", *kept]
            if current.kind == "VTIMEZONE" and marker.startswith("TZID"):
                zones[re.sub(r"\\(.)", r"\1", ics.parts(line)[2].strip())] = current.lines
        elif marker == "END:VEVENT":
            found.append(Component("VEVENT", number, zones))
    return found


def _zones_named(lines: Iterable[str]) -> list[str]:
    named = (_ZONE_PARAMETER.search(ics.parts(line)[1]) for line in lines if "TZID=" in line.upper())
    return sorted({found[1] or found[2] or "" for found in named if found})


def without_stamp(lines: Iterable[str]) -> bytes:
    """Google stamps every event with the time of the export."""
    return "\n".join(line for line in lines if not line.upper().startswith("DTSTAMP")).encode(errors="surrogateescape")


def split(data: bytes, zone: ZoneInfo) -> Iterator[Entry | LeftOut]:
    """Each event or series."""
    if b"BEGIN:VCALENDAR" not in data.upper():
        raise OperatorError("That is not an iCalendar file in UTF-8: it has no BEGIN:VCALENDAR. Unpack a .zip first.")
    by_uid: dict[str, list[Component]] = {}
    for component in _components(data):
        if component.kind == "VEVENT":
            uid = ics.uid_of(component.lines)
            if not uid and component.closed:
                uid = hashlib.sha256(without_stamp(component.lines)).hexdigest()
                component.lines = [line for line in component.lines if ics.parts(line)[0] != "UID"]
                component.lines.insert(1, f"UID:{uid}")
            by_uid.setdefault(uid or f"unnamed at {component.line}", []).append(component)
    for uid, components in by_uid.items():
        try:
            yield entry_of(uid, components, zone)
        except Unreadable as cause:
            problem = f"line {components[0].line}, UID {shorten(uid)}: {cause}"
            lines = [line for each in components for line in each.lines]
            yield LeftOut(problem, blocker_for(uid, lines, sequence_of(lines), zone))


def _version(lines: Sequence[str]) -> tuple[int, list[str]]:
    return sequence_of(lines), [value.strip() for _, value in ics.event_properties(lines, "DTSTAMP")]


def sequence_of(lines: Iterable[str]) -> int:
    values = (value.strip() for _, value in ics.event_properties(lines, "SEQUENCE"))
    return max((int(value[:9]) for value in values if value.isdecimal()), default=0)


def events_in(resource: str) -> list[Component]:
    return [component for component in _components(resource.encode()) if component.kind == "VEVENT"]


def entry_of(uid: str, components: list[Component], zone: ZoneInfo) -> Entry:
    if not all(component.closed for component in components):
        raise Unreadable("BEGIN:VEVENT or END:VEVENT is missing")
    zones = {name: each.zones.get(name, []) for each in components for name in _zones_named(each.lines)}
    distinct = dict.fromkeys(tuple(each.lines) for each in components)
    versions = [_version(block) for block in distinct if not any(ics.event_properties(block, "RECURRENCE-ID"))]
    if versions.count(max(versions, default=(0, []))) > 1:
        raise Unreadable("two different events have this UID")
    lines = [line for block in (*zones.values(), *distinct) for line in block]
    try:
        size = sum(len(line.encode()) for line in lines)
    except UnicodeEncodeError:
        raise Unreadable("it is not UTF-8; export or save the file as UTF-8") from None
    if size > LARGEST_EVENT_BYTES or len((text := ics.calendar_of(lines)).encode()) > LARGEST_EVENT_BYTES:
        raise Unreadable(f"it is larger than {LARGEST_EVENT_BYTES:,} bytes")
    return Entry(event_id(uid), text, outline(text, zone), hashlib.sha256(without_stamp(lines)).hexdigest())


def join(resources: Iterable[str]) -> Iterator[str]:
    """Pieces of one file. Where two events define one zone name differently, the later one's zone is renamed."""
    *head, tail = ics.lines_of(ics.calendar_of([]))
    yield ics.folded(head)
    written: dict[str, list[str]] = {}
    for resource in resources:
        events = events_in(resource)
        lines = [line for event in events for line in event.lines]
        for name, definition in events[0].zones.items():
            # A well-known name outranks its definition, so under another name it would mean something else.
            if written.get(name, definition) != definition and not outranks_definition(name):
                other = f"{name} {hashlib.sha256(without_stamp(definition)).hexdigest()[:8]}"
                definition = [f"{line} {other[-8:]}" if ics.parts(line)[0] == "TZID" else line for line in definition]
                lines, name = [_in_zone(line, name, other) for line in lines], other
            if name not in written:
                written[name] = definition
                yield ics.folded(definition)
        yield ics.folded(lines)
    yield ics.folded([tail])


def _in_zone(line: str, old: str, new: str) -> str:
    name, parameters, value = ics.parts(line)
    if _zones_named([line]) != [old]:
        return line
    renamed = _ZONE_PARAMETER.sub(lambda _: f';TZID="{new}"', parameters)
    return f"{name}{renamed}:{value}"
