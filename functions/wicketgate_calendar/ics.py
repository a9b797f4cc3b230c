"""iCalendar as lines of text. Editing lines leaves alone what we do not understand; a round trip would not."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from wicketgate import __version__
from wicketgate_calendar.times import compact

REVISION = "X-WICKETGATE-REVISION"
_LINE = re.compile(r'(?P<name>[A-Za-z0-9-]+)(?P<parameters>(?:;(?:[^":]|"[^"]*")*)?):(?P<value>.*)', re.DOTALL)
# As much as fits a line without splitting a character.
_PIECE = re.compile(rb".{1,74}(?![\x80-\xbf])", re.DOTALL)
_FOLD = re.compile(r"\r?\n[ \t]")


def lines_of(ics: str) -> list[str]:
    return [line for line in re.split(r"\r?\n", _FOLD.sub("", ics)) if line]


def parts(line: str) -> tuple[str, str, str]:
    """The name in upper case, the parameters and the value. All are empty if it is no content line."""
    found = _LINE.fullmatch(line)
    return (found["name"].upper(), found["parameters"], found["value"]) if found else ("", "", "")


def event_properties(lines: Iterable[str], wanted: str) -> Iterator[tuple[str, str]]:
    """The parameters and value of each such property of an event, but not of its alarms."""
    inside: list[str] = []
    for name, parameters, value in map(parts, lines):
        if name == "BEGIN":
            inside.append(value.strip().upper())
        elif name == "END":
            del inside[-1:]
        elif name == wanted and inside[-1:] == ["VEVENT"]:
            yield parameters, value


def uid_of(lines: Iterable[str]) -> str | None:
    return next((value.strip() for _, value in event_properties(lines, "UID")), None)


def values_of(ics: str, name: str) -> list[str]:
    return [value.strip() for _, value in event_properties(lines_of(ics), name)]


def has_fixed_times(ics: str) -> bool:
    """Whether every start is in UTC, so that no server can place the event elsewhere than we do."""
    starts = values_of(ics, "DTSTART")
    return bool(starts) and all(start.upper().endswith("Z") for start in starts)


def invited(ics: str) -> list[str]:
    """The addresses that were added here."""
    attendees = event_properties(lines_of(ics), "ATTENDEE")
    return [value.removeprefix("mailto:") for given, value in attendees if given == ";SCHEDULE-AGENT=CLIENT"]


def folded(lines: Iterable[str]) -> str:
    return b"".join(b"\r\n ".join(_PIECE.findall(line.encode())) + b"\r\n" for line in lines).decode()


def calendar_of(lines: Iterable[str]) -> str:
    return folded(
        ["BEGIN:VCALENDAR", "VERSION:2.0", f"PRODID:-//Wicketgate//{__version__}//EN", *lines, "END:VCALENDAR"]
    )


def new_event(uid: str, title: str, start: datetime, end: datetime, now: datetime) -> str:
    """`title` is one line."""
    summary = re.sub(r"([\\;,])", r"\\\1", title)
    times = [f"DTSTAMP:{compact(now)}", f"DTSTART:{compact(start)}", f"DTEND:{compact(end)}"]
    return calendar_of(["BEGIN:VEVENT", f"UID:{uid}", *times, f"SUMMARY:{summary}", "END:VEVENT"])


def server_schedules(ics: str) -> bool:
    """Whether changing the event could make a CalDAV server send mail to an attendee that it already has."""
    attendees = event_properties(lines_of(ics), "ATTENDEE")
    return any(";SCHEDULE-AGENT=CLIENT;" not in re.sub(r'"[^"]*"', "", f"{given};").upper() for given, _ in attendees)


def with_attendees(ics: str, addresses: Iterable[str], revision: str) -> str:
    """The revision makes the ETag change even if everyone was on the list already."""
    edited: list[str] = []
    for line in lines_of(ics):
        name, _, value = parts(line)
        if name == "BEGIN" and value.strip().upper() == "VEVENT":
            opened = len(edited)
        elif name == "END" and value.strip().upper() == "VEVENT":
            present = {
                given.lower().removeprefix("mailto:") for _, given in event_properties(edited[opened:], "ATTENDEE")
            }
            # CLIENT, not NONE, for which sabre/dav sends mail all the same.
            added = [
                f"ATTENDEE;SCHEDULE-AGENT=CLIENT:mailto:{one}" for one in dict.fromkeys(addresses) if one not in present
            ]
            edited[opened + 1 : opened + 1] = [f"{REVISION}:{revision}", *added]
        if name != REVISION:
            edited.append(line)
    return folded(edited)
