"""Works out what a .ics file would change in a calendar, and stores that."""

from collections.abc import Iterable, Iterator
from zoneinfo import ZoneInfo

from botocore.exceptions import BotoCoreError, ClientError

from wicketgate.deadline import Deadline
from wicketgate.errors import OperatorError, aws_error_code
from wicketgate_calendar import ics
from wicketgate_calendar.dynamodb import DynamoCalendar, Entry
from wicketgate_calendar.operator.blockers import blocked_sequence, blocker_id
from wicketgate_calendar.operator.ics_files import LeftOut, sequence_of
from wicketgate_calendar.operator.replacing import in_place_of

# A transaction takes 100 steps and 4 MB, and an event is up to three steps.
_BATCH_EVENTS, _BATCH_BYTES = 33, 1_500_000
_ATTEMPTS = 5


class Import:
    def __init__(self, calendar: DynamoCalendar, entries: Iterable[Entry | LeftOut], zone: ZoneInfo) -> None:
        """Stores nothing yet."""
        self._calendar, self._zone = calendar, zone
        self._known = calendar.places()
        self._changed: list[Entry] = []
        self._blockers: list[Entry] = []
        self._mended: list[str] = []
        self.problems: list[str] = []
        self.unchanged = 0
        for entry in entries:
            if isinstance(entry, LeftOut):
                self._blockers.append(entry.blocker)
                self.problems.append(f"{entry.problem}. Until it is mended, {entry.blocker.id} blocks its time")
            else:
                self._consider(entry)
        self.added = sum(entry.id not in self._known for entry in self._changed)
        self.replaced = len(self._changed) - self.added
        if more := self.added + sum(entry.id not in self._known for entry in self._blockers):
            calendar.require_room(more)

    def _consider(self, entry: Entry) -> None:
        if entry.id in self._known and self._known[entry.id]["sourceHash"] == entry.source_hash:
            self.unchanged += 1
        else:
            stored = self._calendar.get(entry.id, Deadline.after(20)) if entry.id in self._known else None
            if isinstance(outcome := in_place_of(stored, entry, self._zone) if stored else entry, str):
                self.problems.append(outcome)
                return
            self._changed.append(outcome)
        # An earlier version says nothing of where the one that could not be read lies.
        blocker = self._known.get(blocker_id(entry.id))
        if blocker and sequence_of(ics.lines_of(entry.ics)) >= blocked_sequence(blocker["sourceHash"]):
            self._mended.append(blocker_id(entry.id))

    def batches(self) -> Iterator[list[Entry]]:
        batch: list[Entry] = []
        for entry in (*self._blockers, *self._changed):
            batch.append(entry)
            if len(batch) == _BATCH_EVENTS or sum(len(each.ics.encode()) for each in batch) > _BATCH_BYTES:
                yield batch
                batch = []
        if batch:
            yield batch

    def store(self, batch: list[Entry]) -> None:
        try:
            if any(self._calendar.store(batch, self._known) for _ in range(_ATTEMPTS)):
                return
            cause = "The calendar changed during the import"
        except (BotoCoreError, ClientError) as error:
            cause = f"DynamoDB failed during the import ({aws_error_code(error) or type(error).__name__})"
        raise OperatorError(f"{cause}. What was stored stays. Run the same command again to store the rest.")

    def unblock(self) -> None:
        """Last, so that an import that stops leaves no time free that is taken."""
        for each in self._mended:
            self._calendar.delete(each, self._known[each])
