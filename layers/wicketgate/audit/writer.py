"""Appends to the audit log: one conditional put a record, with no read and nobody to contend with."""

import secrets
import threading
from dataclasses import dataclass

from wicketgate.audit import hours, records
from wicketgate.audit.records import Entry
from wicketgate.clients import Clients, Timeouts
from wicketgate.errors import ToolError, error_name, trace_without_values
from wicketgate.ids import new_id, timestamp
from wicketgate.settings import Settings
from wicketgate.tables import Table

TIMEOUTS = Timeouts(read_seconds=1.5, attempts=2)
_HOUR = 3600
# The second clause lets the SDK repeat a put whose reply was lost.
_FREE_OR_THE_SAME = "attribute_not_exists(pk) OR #hash = :hash"


class AuditUnavailable(ToolError):
    def __init__(self, error: Exception | None = None) -> None:
        super().__init__(
            "AUDIT_UNAVAILABLE", "The call could not be recorded in the audit log, so it was refused. Try again."
        )
        self.kind = error_name(error) if error else ""
        self.cause = trace_without_values(error) if error else ""


@dataclass(frozen=True)
class _Head:
    chain: str
    hour_ends: float
    seq: int = 0
    hash: str = records.FIRST_PREVIOUS
    time: float = 0.0


class AuditWriter:
    """Each write takes a chain that nobody else is using. Chains start on first use, never while a function starts."""

    def __init__(self, settings: Settings, clients: Clients) -> None:
        self._table = Table(clients, settings.resources["audit_log"], TIMEOUTS)
        self._config_hash = settings.config.digest[:16]
        self._clock = clients.clock
        self._idle: list[_Head] = []
        self._lock = threading.Lock()

    def write(self, entry: Entry) -> None:
        """Once this returns, the record is stored where the sealer will find it."""
        entry = records.bounded(entry) | {"config": self._config_hash}
        record_id = new_id("aud", self._clock())
        while True:
            now = self._clock()
            # On failure the chain is not put back: its write may yet land, and another in its place would be a fork.
            head = self._append(self._take_chain(now), entry, record_id, now)
            # A process that slept in mid-write may have added to an hour that the sealer has finished with.
            if self._clock() < head.hour_ends + records.LATE_SECONDS:
                break
        with self._lock:
            self._idle.append(head)

    def _take_chain(self, now: float) -> _Head:
        hour_ends = now // _HOUR * _HOUR + _HOUR
        with self._lock:
            self._idle = [head for head in self._idle if head.hour_ends == hour_ends]
            if self._idle:
                return self._idle.pop()
        return _Head(f"{records.hour_of(hour_ends - _HOUR)}#{secrets.token_hex(12)}", hour_ends)

    def _append(self, head: _Head, entry: Entry, record_id: str, now: float) -> _Head:
        # Readers merge chains by time, so within one it must not run backwards, nor round up into the next hour.
        time = min(max(now, head.time), head.hour_ends - 0.001)
        record = {
            **entry,
            "v": records.FORMAT,
            "id": record_id,
            "time": timestamp(time),
            "chain": head.chain,
            "seq": head.seq + 1,
            "prev": head.hash,
        }
        body = records.body_of(record)
        written = _Head(head.chain, head.hour_ends, head.seq + 1, records.hash_of(body), time)
        try:
            self._put(written, body)
        except Exception as error:
            raise AuditUnavailable(error) from None
        return written

    def _put(self, head: _Head, body: str) -> None:
        item = {
            "pk": records.chain_key(head.chain),
            "sk": records.sequence_key(head.seq),
            "body": body,
            "hash": head.hash,
        }
        if head.seq > 1:
            self._table.put(item, _FREE_OR_THE_SAME, hash=head.hash)
            return
        # In one round trip, and so that there is never a record in an unlisted chain, nor a listed chain without one.
        listing = {"pk": records.hour_key(hours.of_chain(head.chain)), "sk": head.chain}
        self._table.transact(self._table.putting(item, _FREE_OR_THE_SAME, hash=head.hash), self._table.putting(listing))
