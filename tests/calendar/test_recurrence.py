import random
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr

from tests.calendar.cases import BERLIN, CASES, FIRST, MOVED, SECOND, THIRD, hour, override, resource, series, timed
from wicketgate.deadline import Deadline
from wicketgate_calendar.events import Unreadable
from wicketgate_calendar.recurrence import expand, outline

ZONE = ZoneInfo(BERLIN)
AMSTERDAM = "(UTC+01:00) Amsterdam, Berlin"
ALL = [FIRST, SECOND, THIRD]


def outlook_zone(rule="FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10"):
    return (
        "BEGIN:VTIMEZONE\nTZID:(UTC+01:00) Amsterdam\\, Berlin\n"
        f"BEGIN:STANDARD\nDTSTART:16010101T030000\nTZOFFSETFROM:+0200\nTZOFFSETTO:+0100\nRRULE:{rule}\nEND:STANDARD\n"
        "BEGIN:DAYLIGHT\nDTSTART:16010101T020000\nTZOFFSETFROM:+0100\nTZOFFSETTO:+0200\n"
        "RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3\nEND:DAYLIGHT\nEND:VTIMEZONE\n"
    )


def read(ics, start="2026-10-15T00:00:00Z", end="2026-11-14T00:00:00Z", zone=ZONE, seconds=60):
    return expand(ics, zone, datetime.fromisoformat(start), datetime.fromisoformat(end), Deadline.after(seconds))


def shown(found):
    return sorted((f"{one.start:%FT%TZ}", f"{one.end:%FT%TZ}", one.title) for one in found)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_hard_case_gives_its_answer_inside_its_outline(case):
    zone = ZoneInfo(case.zone)
    for start, end, expected in case.windows:
        found = [(outline(ics, zone), one) for ics in case.resources for one in read(ics, start, end, zone)]
        assert shown(one for _, one in found) == expected
        assert all(
            shape.start <= one.start and one.end <= shape.end and shape.only in (None, one) for shape, one in found
        )


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([series(f'"{AMSTERDAM}"')], ALL),
        ([series(AMSTERDAM)], ALL),
        ([series("/mozilla.org/20050126_1/Europe/Berlin")], ALL),
        ([series("/freeassociation.sourceforge.net/Tzfile/Europe/Berlin")], ALL),
        ([series(limit="UNTIL=20261026")], [FIRST, SECOND]),
        ([series(limit="UNTIL=20261026T090000")], [FIRST, SECOND]),
        ([f"{series()}\nEXDATE;VALUE=DATE:20261026"], [FIRST, THIRD]),
        (
            [f"{series()}\nRDATE;VALUE=PERIOD:20261110T100000Z/PT1H,20261111T100000Z/20261111T110000Z"],
            [*ALL, hour("11-10", 10), hour("11-11", 10)],
        ),
        (
            [series(), f"RECURRENCE-ID;VALUE=DATE:20261026\n{timed('1029T1400', '1029T1500')}"],
            [FIRST, hour("10-29", 13), THIRD],
        ),
        (
            [series(), f"{MOVED}\nSEQUENCE:10", f"{override('1027T0900', '1027T1000')}\nSEQUENCE:9"],
            [FIRST, hour("10-29", 13), THIRD],
        ),
        ([f"{series()}\nX-ODD;A=b:c\nBEGIN:VALARM\nSUMMARY:Ring\nDURATION:PT5M\nEND:VALARM"], ALL),
        ([f"{series()}\nSTATUS:CANCELLED", MOVED], []),
        ([f"{series()}\nX-PLACE;X-TITLE=1 High Street\nOld Town\nFar Away:geo:1,2"], ALL),
        ([f"DESCRIPTION:One line\nand another\n{series()}"], ALL),
        ([series(limit="UNTIL=20261018")], []),
        ([series(limit="UNTIL=20261019T000000Z")], [FIRST]),
        ([f"{series()}\nEXDATE:20261026T080000Z\nSEQUENCE:2", f"{MOVED}\nSEQUENCE:1"], [FIRST, THIRD]),
        ([f"{series()}\nEXDATE:20261026T080000Z", MOVED], [FIRST, hour("10-29", 13), THIRD]),
        (["DTSTART;VALUE=DATE:19301020\nRRULE:FREQ=YEARLY"], [("2026-10-19T22:00:00Z", "2026-10-20T22:00:00Z", "")]),
        (["DTSTART:19960101T090000Z\nRRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"], []),
    ],
)
def test_what_calendar_programs_export_is_understood(events, expected):
    assert shown(read(resource("a", *events, zones=outlook_zone()))) == expected


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (series("Secret"), "not defined"),
        (timed("1019T0900", "1019T0800"), "ends before"),
        (series(limit="INTERVAL=0"), "malformed"),
        (series(limit="COUNT=Secret"), "malformed"),
        (series(limit="BYMONTH=13"), "malformed"),
        (series(limit="RSCALE=HEBREW"), "not supported"),
        (f"{series()}\nEXRULE:FREQ=DAILY", "not supported"),
        (f"{series()}\nDTSTART:20260101", "twice"),
        (f"{series()}\nSecret", "not iCalendar"),
        (f"{series()}\nBEGIN:VALARM", "do not match"),
        ("SUMMARY:Secret", "no start"),
    ],
)
def test_a_malformed_event_is_refused_without_being_quoted(event, cause):
    for attempt in (read, lambda ics: outline(ics, ZONE)):
        with pytest.raises(Unreadable, match=cause) as refusal:
            attempt(resource("a", event))
        assert "secret" not in str(refusal.value).lower()


@pytest.mark.parametrize(
    "rule", ["FREQ=SECONDLY", "FREQ=SECONDLY;BYSETPOS=2", "FREQ=MINUTELY;BYMONTH=2;BYMONTHDAY=30;COUNT=999999999"]
)
def test_a_runaway_rule_is_refused_in_an_event_and_in_a_zone(rule):
    for ics in (
        resource("a", f"DTSTART:19960101T090000Z\nRRULE:{rule}"),
        resource("a", series(AMSTERDAM), zones=outlook_zone(rule)),
    ):
        with pytest.raises(Unreadable, match="too costly"):
            read(ics)


def test_too_many_occurrences_and_a_passed_deadline_are_refused():
    with pytest.raises(Unreadable, match="more than 2000"):
        read(resource("a", "DTSTART:20260101T090000Z\nRRULE:FREQ=MINUTELY;INTERVAL=10"))
    with pytest.raises(Unreadable, match="time ran out"):
        read(resource("a", series()), seconds=-1)


def test_an_outline_ends_with_the_last_occurrence_and_holds_a_single_event():
    assert outline(resource("a", series()), ZONE).end == datetime.fromisoformat(THIRD[1])
    assert outline(resource("a", series(limit="INTERVAL=1")), ZONE).end is None
    assert outline(resource("a", "DTSTART:20261019"), ZONE).only is None
    assert outline(resource("a", "DTSTART:20261019T090000Z\nTRANSP:TRANSPARENT"), ZONE).only.transparent


def test_rules_agree_with_dateutil():
    shapes = [
        "DAILY",
        "DAILY;BYDAY=MO,FR",
        "DAILY;BYHOUR=3,15;BYMONTH=1,6",
        "HOURLY",
        "HOURLY;BYMINUTE=5,35;BYDAY=TU",
        "WEEKLY",
        "WEEKLY;BYDAY=SU,TU,SA",
        "MONTHLY",
        "MONTHLY;BYDAY=2TU,-1FR",
        "MONTHLY;BYMONTHDAY=-1,15",
        "MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1,2",
        "YEARLY",
        "YEARLY;BYDAY=20MO,-3SU",
        "YEARLY;BYMONTH=3,11;BYDAY=-1SU",
        "YEARLY;BYYEARDAY=-1,100",
        "YEARLY;BYWEEKNO=1,20,-2;BYDAY=MO,SU",
    ]
    chance = random.Random(1)
    for shape in shapes * 20:
        rule = f"FREQ={shape};INTERVAL={chance.randint(1, 3)};WKST={chance.choice(['MO', 'SU'])}"
        origin = datetime(1996, 1, 1, 9, tzinfo=UTC) + timedelta(days=chance.randrange(9000))
        first = rrulestr(rule, dtstart=origin)[0]
        rule += chance.choice(["", f";COUNT={chance.randint(1, 30)}"])
        start = chance.choice(list(islice(rrulestr(rule, dtstart=first), 40))) - timedelta(days=chance.randrange(20))
        end = start + timedelta(days=30, seconds=1)
        ics = resource("a", f"DTSTART:{first:%Y%m%dT%H%M%SZ}\nRRULE:{rule}")
        found = [one.start for one in read(ics, start.isoformat(), end.isoformat())]
        assert found == rrulestr(rule, dtstart=first).between(start, end, inc=True), (rule, first)


def test_an_override_of_a_free_series_is_busy_unless_it_says_otherwise():
    found = read(resource("a", f"{series()}\nTRANSP:TRANSPARENT", MOVED))
    assert [one.transparent for one in found] == [True, False, True]


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize(
    "until",
    [
        "20261021T220000Z",
        "20261021T110000Z",
        "20261022T000000Z",
        "20261022T070000Z",
        "20261022T215959Z",
        "20261023T065959Z",
    ],
)
def test_an_all_day_series_ends_on_the_day_that_its_writer_meant_in_any_zone(zone, until):
    ics = resource("bins", f"DTSTART;VALUE=DATE:20261020\nRRULE:FREQ=DAILY;UNTIL={until}")
    assert len(read(ics, zone=ZoneInfo(zone))) == 3


def test_an_abbreviation_means_what_the_file_defines():
    defined = outlook_zone().replace("(UTC+01:00) Amsterdam\\, Berlin", "EST")
    ics = resource("call", series("EST")).replace("BEGIN:VEVENT", defined + "BEGIN:VEVENT")
    assert shown(read(ics)) == ALL


def test_a_damaged_rule_after_a_description_is_not_taken_for_more_of_it():
    with pytest.raises(Unreadable):
        read(resource("damaged", f"{series()}\nDESCRIPTION:Text\nEXDATE;TZID=Europe/Ber"))
