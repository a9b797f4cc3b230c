"""A calendar in DynamoDB, format 1. All of its items have `pk = calendar#ID`.

An event is stored at `sk = at#TIER#START#EVENT`, where the tier bounds how long after its start it can still occur. A
read asks each tier for the starts that could reach into the window, so its cost follows the window, not the calendar.
`sk = id#EVENT` says where an event is, and who made it. `sk = count` and `sk = count#CALLER` are the quotas' counters.
"""

import hashlib
import secrets
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError
from wicketgate.tables import Item, Step, Table
from wicketgate_calendar.backend import Abilities, Resource, too_many_events
from wicketgate_calendar.config import Calendar
from wicketgate_calendar.events import Occurrence, Outline
from wicketgate_calendar.recurrence import outline
from wicketgate_calendar.times import spelt

FORMAT = 1
LARGEST_EVENT_BYTES = 350_000
_TIER_DAYS = (1, 8, 64, 512)
_ENDLESS = len(_TIER_DAYS)
_READ_BYTES = 50_000_000
"""Of text in memory."""
# All-day and floating events move by up to 26 hours if the operator changes the calendar's zone.
_ZONE_MARGIN = timedelta(hours=26)
_EARLIEST, _LATEST = datetime(2, 1, 1, tzinfo=UTC), datetime(9998, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Entry:
    id: str
    ics: str
    outline: Outline
    source_hash: str = ""
    """Of what was imported, so that importing it again leaves later changes alone."""
    replaces_etag: str | None = None
    """So that a change which an agent makes during an import is not lost."""
    creator: str | None = None


class DynamoCalendar:
    abilities = Abilities(may_invite=True, notifies_attendees=False, finds_any_event=True, search_margin=timedelta())

    def __init__(self, table: Table, name: str, settings: Calendar) -> None:
        self._table = table
        self._pk = f"calendar#{name}"
        self._settings = settings

    def candidates(self, start: datetime, end: datetime, deadline: Deadline) -> list[Resource]:
        first, sizes = spelt(start), [0] * (_ENDLESS + 1)

        def in_tier(tier: int) -> list[Resource]:
            earliest = (
                "" if tier == _ENDLESS else spelt(max(start, _EARLIEST + timedelta(512)) - timedelta(_TIER_DAYS[tier]))
            )
            found = []
            for item in self._table.query(self._pk, f"at#{tier}#{earliest}", f"at#{tier}#{spelt(end)}"):
                if item["lastEnd"] >= first:
                    found.append(_resource(item))
                    sizes[tier] += sys.getsizeof(item["ics"])
                if sum(sizes) > _READ_BYTES or not deadline.remaining:
                    raise too_many_events()
            return found

        with ThreadPoolExecutor(_ENDLESS + 1) as pool:
            return [resource for found in pool.map(in_tier, range(_ENDLESS + 1)) for resource in found]

    def get(self, event_id: str, deadline: Deadline) -> Resource | None:
        place = self._table.get(self._pk, f"id#{event_id}")
        item = self._table.get(self._pk, place["place"]) if place else None
        return _resource(item) if item else None

    def add(self, event_id: str, ics: str, creator: str, deadline: Deadline) -> tuple[Resource, bool]:
        entry = Entry(event_id, ics, outline(ics, ZoneInfo(self._settings.time_zone)), creator=creator)
        while not self.store([entry], {}):
            if existing := self.get(event_id, deadline):
                return existing, True
            self.require_room(1)
            if self._count(f"count#{creator}") >= (most := self._settings.max_events_per_caller):
                raise ToolError("QUOTA_EXCEEDED", f"One caller may have made {most:,} events here. Nothing was stored.")
            # Another transaction held the counter.
            time.sleep(secrets.randbelow(100) / 1000)
            if deadline.remaining < 1:
                raise ToolError("UNAVAILABLE", "The calendar is busy, and nothing was stored. Repeat the call.")
        return _resource(self._item(entry)), False

    def replace(self, current: Resource, ics: str, deadline: Deadline) -> Resource | None:
        if len(ics.encode()) > LARGEST_EVENT_BYTES:
            raise ToolError("QUOTA_EXCEEDED", "The event has grown too large to take more attendees.")
        place = self._table.get(self._pk, f"id#{current.id}")
        change, values = "SET ics = :ics, etag = :etag", {"ics": ics, "etag": _etag(ics), "was": current.etag}
        done = place and self._table.write(
            self._table.updating(self._pk, place["place"], change, "etag = :was", **values)
        )
        return Resource(current.id, _etag(ics), ics) if done else None

    def places(self) -> dict[str, Item]:
        """By event ID."""
        return {item["sk"].removeprefix("id#"): item for item in self._table.query(self._pk, "id#", "id#~")}

    def everything(self) -> Iterator[Resource]:
        return map(_resource, self._table.query(self._pk, "at#", "at#~"))

    def require_room(self, more: int) -> None:
        if self._count("count") + more > self._settings.max_events:
            raise ToolError(
                "QUOTA_EXCEEDED", f"The calendar may hold {self._settings.max_events:,} events. Nothing was stored."
            )

    def _count(self, counter: str) -> int:
        return int((self._table.get(self._pk, counter) or {}).get("events", 0))

    def delete(self, event_id: str, place: Item) -> bool:
        """False if the table no longer agrees with `place`."""
        table, counters = self._table, ["count", *([f"count#{place['creator']}"] if "creator" in place else [])]
        return table.write(
            table.deleting(self._pk, f"id#{event_id}", "place = :was", was=place["place"]),
            table.deleting(self._pk, place["place"]),
            *(table.updating(self._pk, counter, "ADD events :more", more=-1) for counter in counters),
        )

    def _counting(self, counter: str, more: int, most: int) -> Step:
        fits = "attribute_not_exists(events) OR events <= :most"
        return self._table.updating(self._pk, counter, "ADD events :more", fits, more=more, most=most - more)

    def store(self, entries: Sequence[Entry], known: dict[str, Item]) -> bool:
        """Adds or replaces these together. False if there is no room, or the table no longer agrees with `known`."""
        table, steps = self._table, []
        for entry in entries:
            item, was = self._item(entry), known.get(entry.id)
            place = {
                "pk": self._pk,
                "sk": f"id#{entry.id}",
                "v": FORMAT,
                "place": item["sk"],
                "sourceHash": entry.source_hash,
            }
            if creator := entry.creator or (was or {}).get("creator"):
                place["creator"] = creator
            as_read: dict[str, Any] = (
                {"condition": "etag = :was", "was": entry.replaces_etag} if entry.replaces_etag else {}
            )
            if was is None:
                steps += [table.putting(item), table.putting(place, "attribute_not_exists(pk)")]
            elif was["place"] == item["sk"]:
                steps += [table.putting(item, **as_read), table.putting(place, "place = :was", was=was["place"])]
            else:
                steps += [table.putting(item), table.putting(place, "place = :was", was=was["place"])]
                steps.append(table.deleting(self._pk, was["place"], **as_read))
            if entry.creator:
                steps.append(self._counting(f"count#{entry.creator}", 1, self._settings.max_events_per_caller))
        if more := sum(entry.id not in known for entry in entries):
            steps.append(self._counting("count", more, self._settings.max_events))
        return table.write(*steps)

    def _item(self, entry: Entry) -> Item:
        shape, margin = entry.outline, timedelta() if entry.outline.only else _ZONE_MARGIN
        first, last = max(shape.start, _EARLIEST) - margin, min(shape.end or _LATEST, _LATEST) + margin
        tier = next((tier for tier, days in enumerate(_TIER_DAYS) if last - first <= timedelta(days)), _ENDLESS)
        item: Item = {"pk": self._pk, "sk": f"at#{tier}#{spelt(first)}#{entry.id}", "v": FORMAT, "lastEnd": spelt(last)}
        item |= {"ics": entry.ics, "etag": _etag(entry.ics)}
        return (
            item | {"title": shape.only.title[:1000], "transparent": int(shape.only.transparent)}
            if shape.only
            else item
        )


def _etag(ics: str) -> str:
    return f'"{hashlib.sha256(ics.encode()).hexdigest()[:24]}"'


def _resource(item: Item) -> Resource:
    _, _, start, event_id = item["sk"].split("#")
    if "title" not in item:
        return Resource(event_id, item["etag"], item["ics"])
    times = map(datetime.fromisoformat, (start, item["lastEnd"]))
    only = Occurrence(next(times), next(times), item["title"], transparent=bool(item["transparent"]))
    return Resource(event_id, item["etag"], item["ics"], only)
