"""Works out what a .ics file would change in a calendar, and stores that."""

from collections.abc import Iterable, Iterator

from wicketgate.deadline import Deadline
from wicketgate.errors import OperatorError
from wicketgate_calendar.dynamodb import DynamoCalendar, Entry
from wicketgate_calendar.operator.ics_files import in_place_of

# A transaction takes 100 steps and 4 MB, and an event is up to three steps.
_BATCH_EVENTS, _BATCH_BYTES = 33, 1_500_000
_ATTEMPTS = 5


class Import:
    def __init__(self, calendar: DynamoCalendar, entries: Iterable[Entry | str]) -> None:
        """Stores nothing yet. An entry that is a text says why an event was left out."""
        self._calendar = calendar
        self._known = calendar.places()
        self._changed: list[Entry] = []
        self.problems: list[str] = []
        self.unchanged = 0
        for entry in entries:
            self._consider(entry)
        self.added = sum(entry.id not in self._known for entry in self._changed)
        self.replaced = len(self._changed) - self.added
        if self.added:
            calendar.require_room(self.added)

    def _consider(self, entry: Entry | str) -> None:
        if isinstance(entry, Entry) and entry.id in self._known:
            if self._known[entry.id]["sourceHash"] == entry.source_hash:
                self.unchanged += 1
                return
            if stored := self._calendar.get(entry.id, Deadline.after(20)):
                entry = in_place_of(stored.ics, entry)
        if isinstance(entry, Entry):
            self._changed.append(entry)
        else:
            self.problems.append(entry)

    def batches(self) -> Iterator[list[Entry]]:
        batch: list[Entry] = []
        for entry in self._changed:
            batch.append(entry)
            if len(batch) == _BATCH_EVENTS or sum(len(each.ics.encode()) for each in batch) > _BATCH_BYTES:
                yield batch
                batch = []
        if batch:
            yield batch

    def store(self, batch: list[Entry]) -> None:
        if not any(self._calendar.store(batch, self._known) for _ in range(_ATTEMPTS)):
            raise OperatorError("The calendar changed during the import. Run it again to store the rest.")
