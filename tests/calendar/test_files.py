"""Invented files, each with the habits of one program's export."""

import pytest

from harness.operator import table_items
from tests.calendar.cases import CASES
from tests.calendar.conftest import event, spans, window
from wicketgate.errors import OperatorError

TITLE = "Größe, café 会議 " * 5 + "end"
SUMMARY = TITLE.replace(",", "\\,")


def zone(name, year="1970"):
    return f"""BEGIN:VTIMEZONE
TZID:{name}
BEGIN:STANDARD
DTSTART:{year}1025T030000
TZOFFSETFROM:+0200
TZOFFSETTO:+0100
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10
END:STANDARD
BEGIN:DAYLIGHT
DTSTART:{year}0329T020000
TZOFFSETFROM:+0100
TZOFFSETTO:+0200
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3
END:DAYLIGHT
END:VTIMEZONE
"""


def series(tzid, summary=f"SUMMARY:{SUMMARY}", more=""):
    return f"""BEGIN:VEVENT
DTSTART;TZID={tzid}:20261019T090000
DTEND;TZID={tzid}:20261019T100000
RRULE:FREQ=WEEKLY;COUNT=2;BYDAY=MO
DTSTAMP:20260101T000000Z
{summary}
{more}UID:series@example.com
END:VEVENT
"""


ALARM = "BEGIN:VALARM\nUID:alarm\nTRIGGER:-PT15M\nACTION:DISPLAY\nSUMMARY:Not the title\nEND:VALARM\n"
DISPLAY_NAME = "(UTC+01:00) Amsterdam, Berlin, Bern, Rome, Stockholm, Vienna"
BODIES = {
    "Google": "METHOD:PUBLISH\nX-WR-TIMEZONE:Europe/Berlin\n" + zone("Europe/Berlin") + series("Europe/Berlin"),
    "Outlook": zone("W. Europe Standard Time", "1601")
    + series(
        '"W. Europe Standard Time"', f"SUMMARY;LANGUAGE=de:{SUMMARY}", "X-ALT-DESC;FMTTYPE=text/html:<p>a: b</p>\n"
    ),
    "Outlook, display name": zone(DISPLAY_NAME.replace(",", "\\,"), "1601") + series(f'"{DISPLAY_NAME}"'),
    "Apple": series("Europe/Berlin", more=ALARM + 'X-APPLE-STRUCTURED-LOCATION;X-TITLE="A: b";VALUE=URI:geo:1,2\n')
    + zone("Europe/Berlin"),
    "Nextcloud": "BEGIN:VTODO\nUID:todo\nSUMMARY:A task\nEND:VTODO\n" + series("Europe/Berlin") + zone("Europe/Berlin"),
}


def saved(body, newline=b"\r\n", start=b""):
    """Folded at 75 bytes, even inside a character."""
    lines = f"BEGIN:VCALENDAR\nVERSION:2.0\n{body}END:VCALENDAR".encode().split(b"\n")
    return start + newline.join(
        (newline + b" ").join(line[at : at + 74] for at in range(0, len(line), 74)) for line in lines
    )


@pytest.fixture
def place(place_at):
    return place_at("dynamodb")


@pytest.fixture
def load(stack, place, tmp_path):
    def run(data, calendar=place.id, **options):
        (tmp_path / "file.ics").write_bytes(data)
        return stack.wicketgate("calendar", "import", calendar, tmp_path / "file.ics", **options)

    return run


def october(agent, place):
    return agent.call("calendar_read", calendarId=place.id, **window("01T00", "31T00"))["events"]


@pytest.mark.parametrize("program", BODIES)
def test_an_export_imports_and_again_changes_nothing_however_it_was_saved(stack, agent, place, load, program):
    assert "1 added" in load(saved(BODIES[program]))
    events, stored = october(agent, place), table_items(stack, "events")
    assert spans(events) == [("19T07", "19T08"), ("26T08", "26T09")] and {each["title"] for each in events} == {TITLE}
    again = saved(BODIES[program].replace("DTSTAMP:20260101", "DTSTAMP:20260202"), b"\n", b"\xef\xbb\xbf")
    assert "0 added, 0 replaced, 1 unchanged" in load(again)
    assert table_items(stack, "events") == stored


@pytest.mark.parametrize(
    "damage",
    [
        (b"DTSTART:2026", b"DTSTART:soon"),
        (b"END:VEVENT", b"X:y"),
        (b"BEGIN:VEVENT", b"X:y"),
        (b"Meeting", b"Gr\xf6\xdfe"),
        (b"DTSTAMP", b"RRULE:FREQ=NEVER\r\nDTSTAMP"),
    ],
    ids=str,
)
def test_one_broken_event_is_reported_and_the_rest_arrive(agent, place, load, damage):
    first, broken, last = (event(f"0{day}T09", f"0{day}T10").encode() for day in (5, 6, 7))
    output = load(first + broken.replace(*damage) + last, exit_code=1)
    assert "Not imported: line " in output and "2 added" in output
    assert spans(october(agent, place)) == [("05T09", "05T10"), ("07T09", "07T10")]


def test_a_moved_event_is_replaced_not_doubled(agent, place, load):
    load(event("05T09", "05T10", uid="one").encode())
    assert "1 replaced" in load(event("06T09", "09T10", uid="one").encode())
    assert spans(october(agent, place)) == [("06T09", "09T10")]


def test_what_is_no_calendar_or_does_not_fit_is_refused_whole(stack, load):
    with pytest.raises(OperatorError, match="not an iCalendar file in UTF-8"):
        load(event("05T09", "05T10").encode("utf-16"))
    with pytest.raises(Exception, match="QUOTA_EXCEEDED"):
        load(b"".join(event("05T09", "05T10").encode() for _ in range(3)), "small")
    assert "VEVENT" not in stack.wicketgate("calendar", "export", "small")


def test_an_export_of_every_hard_case_imports_to_the_same_events(stack, agent, place_at, tmp_path):
    def without_etags(place):
        return [each | {"etag": ""} for each in october(agent, place)]

    place = place_at("dynamodb")
    place.put(*(resource for case in CASES for resource in case.resources))
    before = without_etags(place)
    stack.wicketgate("calendar", "export", place.id, tmp_path / "out.ics")
    stack.wicketgate("calendar", "import", place_at("dynamodb").id, tmp_path / "out.ics")
    assert len(before) > 20 and without_etags(place) == before


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (event("06T09", "06T10", "SEQUENCE:1", uid="one"), "stored version is newer"),
        (
            event("06T09", "06T10", "SEQUENCE:6", uid="one") + event("07T09", "07T10", "SEQUENCE:6", uid="one"),
            "two different",
        ),
    ],
    ids=["older", "shared UID"],
)
def test_an_import_that_would_lose_events_leaves_them_and_says_so(agent, place, load, later, cause):
    load(event("05T09", "05T10", "RRULE:FREQ=WEEKLY;COUNT=3", "SEQUENCE:5", uid="one").encode())
    assert cause in load(later.encode(), exit_code=1)
    assert len(october(agent, place)) == 3


def test_attendees_that_an_agent_added_survive_a_changed_import(agent, place, load):
    load(event("05T09", "05T10", uid="one").encode())
    (stored,) = october(agent, place)
    agent.call(
        "calendar_invite",
        calendarId=place.id,
        eventId=stored["eventId"],
        etag=stored["etag"],
        attendees=["bo@example.com"],
    )
    load(event("05T10", "05T11", uid="one").encode())
    assert "mailto:bo@example.com" in place.text() and "T110000Z" in place.text()
