"""What reading one week costs in a small and in a large DynamoDB calendar with the same number of events a day."""

import random
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from benchmarks.options import Options
from benchmarks.report import table
from wicketgate.clients import Clients
from wicketgate.deadline import Deadline
from wicketgate.tables import Table
from wicketgate_calendar import ics
from wicketgate_calendar.config import Calendar
from wicketgate_calendar.dynamodb import DynamoCalendar
from wicketgate_calendar.operator.ics_files import split
from wicketgate_calendar.times import compact

MIDDLE = datetime(2030, 6, 3, tzinfo=UTC)


class MemoryTable(Table):
    """moto scans a whole table for each query and copies it for each transaction, which 100,000 items make too slow."""

    def __init__(self) -> None:
        super().__init__(Clients(), "events")
        self.items: dict[str, dict[str, Any]] = {}
        self.read: list[str] = []

    def putting(self, item: dict[str, Any], condition: str = "", **values: Any) -> dict[str, Any]:
        return item

    def write(self, *steps: dict[str, Any]) -> bool:
        self.items |= {step["sk"]: step for step in steps if "sk" in step}
        return True

    def query(self, pk: str, first: str = "!", last: str = "~", only: str | None = None) -> Iterator[dict[str, Any]]:
        keys = sorted(self.items)
        found = keys[bisect_left(keys, first) : bisect_right(keys, last)]
        self.read += found
        return (self.items[key] for key in found)


def calendar_file(count: int, middle: datetime = MIDDLE, a_day: int = 8) -> bytes:
    """One event in twenty lasts several days, and one in twenty is a weekly series."""
    chance, lines = random.Random(count), []
    for number in range(count):
        start = middle + timedelta(days=(number - count / 2) / a_day)
        kind = chance.randrange(20)
        end = start + timedelta(hours=chance.randrange(30, 300) if kind == 0 else 1)
        rule = [f"RRULE:FREQ=WEEKLY;COUNT={chance.randrange(2, 30)}"] if kind == 1 else []
        times = [f"DTSTART:{compact(start)}", f"DTEND:{compact(end)}"]
        lines += ["BEGIN:VEVENT", f"UID:{number}", f"SUMMARY:Event {number}", *times, *rule, "END:VEVENT"]
    return ics.calendar_of(lines).encode()


def run(options: Options) -> None:
    rows = []
    for count in (5000, 50_000):
        memory = MemoryTable()
        calendar = DynamoCalendar(memory, "team", Calendar())
        calendar.store(list(split(calendar_file(count), ZoneInfo("UTC"))), {})
        found = calendar.candidates(MIDDLE, MIDDLE + timedelta(7), Deadline.after(20))
        rows.append((count, len(memory.read), len(found)))
    table("Reading one week of a DynamoDB calendar", ("Events", "Items read", "Of which reach into the week"), rows)
