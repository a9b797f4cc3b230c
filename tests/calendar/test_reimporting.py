"""An import into a calendar that has events already, and taking events out."""

import re

import pytest

from tests.calendar.conftest import connected, event, spans, window
from wicketgate.errors import OperatorError
from wicketgate_cli.local.aws import aws_error

WEEKLY = "RRULE:FREQ=WEEKLY;COUNT=2"
MOVED = event("13T09", "13T10", "RECURRENCE-ID:20261012T090000Z", "SEQUENCE:1", uid="one")


@pytest.fixture
def place(place_at):
    return place_at("dynamodb")


@pytest.fixture
def load(stack, place, tmp_path):
    def run(text, exit_code=0):
        (tmp_path / "file.ics").write_text(text, newline="")
        return stack.wicketgate("calendar", "import", place.id, tmp_path / "file.ics", exit_code=exit_code)

    return run


@pytest.fixture
def read(agent, place):
    return lambda start="01T00", end="31T00": agent.call("calendar_read", calendarId=place.id, **window(start, end))


def test_an_event_that_cannot_be_imported_blocks_its_time_until_it_is_mended(place, load, read):
    load(event("12T09", "12T10", "DTSTART:soon", uid="one"), exit_code=1)
    assert read("25T00", "26T00")["skipped"] == 1
    load(event("12T09", "12T10", "SEQUENCE:next", uid="one"), exit_code=1)
    assert [read(*days)["skipped"] for days in (("12T00", "13T00"), ("25T00", "26T00"))] == [1, 0]
    assert "VEVENT" not in place.text()
    load(event("12T09", "12T10", uid="one"))
    assert (read()["skipped"], spans(read()["events"])) == (0, [("12T09", "12T10")])


def test_an_unreadable_series_blocks_all_later_time_until_it_is_deleted(stack, place, load, read):
    output = load(event("12T09", "12T10", "RRULE:FREQ=NEVER"), exit_code=1)
    assert [read(*days)["skipped"] for days in (("01T00", "02T00"), ("25T00", "26T00"))] == [0, 1]
    stack.wicketgate("calendar", "delete", place.id, re.search(r"evt_\w+", output)[0], "--yes")
    assert read()["skipped"] == 0


def test_invitations_to_single_occurrences_add_up(load, read):
    load(MOVED)
    load(event("19T09", "19T10", "RECURRENCE-ID:20261019T090000Z", uid="one"))
    assert spans(read()["events"]) == [("13T09", "13T10"), ("19T09", "19T10")]


def test_an_occurrence_that_was_moved_can_be_deleted_but_an_older_export_does_not_move_it_back(load, read):
    before = event("05T09", "05T10", WEEKLY, uid="one")
    load(before + MOVED)
    assert "newer (by a changed occurrence)" in load(before, exit_code=1)
    load(event("05T09", "05T10", WEEKLY, "EXDATE:20261012T090000Z", uid="one"))
    assert spans(read()["events"]) == [("05T09", "05T10")]


def test_a_change_to_one_occurrence_joins_the_stored_series_and_an_older_export_does_not_undo_it(load, read):
    load(series := event("05T09", "05T10", WEEKLY, "LAST-MODIFIED:20260201T000000Z", uid="one"))
    load(MOVED.replace("SEQUENCE:1", "CLASS:PRIVATE\r\nLAST-MODIFIED:20260301T000000Z"))
    load(series, exit_code=1)
    assert [(each["startUtc"][8:10], each["title"]) for each in read()["events"]] == [("05", "Meeting"), ("13", "Busy")]


def test_an_earlier_version_lifts_no_blocker(load, read):
    load(earlier := event("05T09", "05T10", "SEQUENCE:1", uid="one"))
    load(event("12T09", "12T10", "SEQUENCE:2", "RRULE:FREQ=NEVER", uid="one"), exit_code=1)
    load(earlier)
    assert read()["skipped"] == 1


def test_an_older_export_does_not_show_a_title_that_is_now_private(load, read):
    load(event("05T09", "05T10", "CLASS:PRIVATE", "LAST-MODIFIED:20260301T000000Z", uid="one"))
    assert "LAST-MODIFIED" in load(event("05T09", "05T10", "LAST-MODIFIED:20260201T000000Z", uid="one"), exit_code=1)
    assert [each["title"] for each in read()["events"]] == ["Busy"]


def test_a_cancellation_needs_no_status(load, read):
    booked = event("05T09", "05T10", "STATUS:CONFIRMED", uid="one")
    load(booked)
    load(booked.replace("VERSION", "METHOD:CANCEL\r\nVERSION") + event("06T09", "06T10"))
    assert spans(read()["events"]) == [("06T09", "06T10")]


def test_two_occurrences_at_one_time_are_both_read(load, read):
    onto = event("12T09", "12T10", "RECURRENCE-ID:20261005T090000Z", title="Moved", uid="one")
    load(event("05T09", "05T10", WEEKLY, uid="one") + onto)
    assert sorted(each["title"] for each in read()["events"]) == ["Meeting", "Moved"]


@pytest.mark.parametrize("start", ["05T09", "05T08"], ids=["in place", "moved"])
def test_an_attendee_who_is_added_during_an_import_is_kept(stack, agent, place, load, read, start):
    load(event("05T09", "05T10", uid="one"))
    (stored,) = read()["events"]

    def invite_first(request, serve):
        if request.principal == "operator" and request.operation == "TransactWriteItems":
            stack.aws.interceptor = None
            which = {"calendarId": place.id, "eventId": stored["eventId"], "etag": stored["etag"]}
            agent.call("calendar_invite", **which, attendees=["bo@example.com"])
        return serve()

    stack.aws.interceptor = invite_first
    with pytest.raises(OperatorError, match="changed during the import"):
        load(changed := event(start, "05T10", title="Renamed", uid="one"))
    load(changed)
    assert "mailto:bo@example.com" in place.text() and "Renamed" in place.text()


def test_an_import_that_dynamodb_fails_says_how_to_resume(stack, load):
    stack.aws.interceptor = lambda request, serve: (
        aws_error("AccessDeniedException", 400) if b"calendar#" in request.body and b"Put" in request.body else serve()
    )
    with pytest.raises(OperatorError, match=r"AccessDeniedException.*Run the same command again"):
        load(event("05T09", "05T10"))


def test_one_caller_cannot_fill_a_calendar_and_its_events_can_be_deleted(stack, agent, place_at):
    place_at("dynamodb")

    def book(caller, key):
        arguments = {"calendarId": "shared", "title": "A", **window("05T09", "05T10"), "idempotencyKey": key}
        return caller.result("calendar_create", arguments).content[0].text

    with connected(stack, "year", subject="greedy") as greedy:
        assert ["QUOTA_EXCEEDED" in book(greedy, key) for key in "abc"] == [False, False, True]
        assert "eventId" in book(agent, "a")
        assert "2 deleted" in stack.wicketgate(
            "calendar", "delete", "shared", "--created-by", "cognito:greedy", input="y"
        )
        assert "eventId" in book(greedy, "d")
    assert len(agent.call("calendar_read", calendarId="shared", **window("05T00", "06T00"))["events"]) == 2
    with pytest.raises(OperatorError, match="has no event nothing"):
        stack.wicketgate("calendar", "delete", "shared", "nothing")
