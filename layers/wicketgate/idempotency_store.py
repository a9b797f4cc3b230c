"""One DynamoDB item for each idempotency key, changed only by conditional writes.

DynamoDB can take days to delete an expired item, so every condition and every read compares the expiry itself.

An item's `pk` is its function's prefix and the key's digest. Before the table was divided it was the digest alone.
Such items are read, and never written, for as long as one of them can be live.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from wicketgate.clients import Clients
from wicketgate.door import CLAIM_KEYS, READ_UNPREFIXED_KEYS
from wicketgate.settings import LAYER_VERSION, Settings
from wicketgate.tables import ConditionFailed, Item, Table

FORMAT_VERSION = 1
KEPT_SECONDS = 24 * 3600
_SORT_KEY = "key"
_LONGEST_OVERLAP_SECONDS = 3600
"""Of the code before an upgrade with the code after it."""

_UNUSED = "attribute_not_exists(pk) OR expiration <= :now"
_ABANDONED = (
    "formatVersion = :version AND payloadDigest = :payload AND heldUntil <= :now"
    " AND attribute_not_exists(sentAt) AND attribute_not_exists(answer)"
)
_FREE = f"{_UNUSED} OR ({_ABANDONED})"
_STILL_OURS = "holder = :holder AND expiration > :now"


class ClaimLost(Exception):
    """Another attempt has taken the key over, or it has expired."""


@dataclass(frozen=True)
class Record:
    """What another attempt has left under a key."""

    payload_digest: str
    held: bool
    """Its attempt may still be running."""
    sent: bool
    answer: str | None

    @property
    def abandoned(self) -> bool:
        return not self.held and not self.sent and self.answer is None


class KeyStore:
    """One function's idempotency keys."""

    def __init__(self, settings: Settings, clients: Clients) -> None:
        if settings.function is None or CLAIM_KEYS not in settings.function.access:
            raise ValueError("A family with a KeyStore needs CLAIM_KEYS in its manifest's access")
        self.table = Table(clients, settings.resources["idempotency"])
        self.clock = clients.clock
        self.prefix = settings.function.key_prefix
        self._had_unprefixed_keys = READ_UNPREFIXED_KEYS in settings.function.access
        self._resources = settings.resources

    def unprefixed(self, key_digest: str) -> Item | None:
        may_be_live = self._had_unprefixed_keys and self.clock() < self._unprefixed_keys_expire
        return self.table.get(key_digest, _SORT_KEY) if may_be_live else None

    @cached_property
    def _unprefixed_keys_expire(self) -> float:
        """Counted for each version of the layer, so that an upgrade which follows a rollback starts anew."""
        first_use = self.table.update(
            f"{self.prefix}first-use",
            self._resources[LAYER_VERSION],
            "SET since = if_not_exists(since, :now), formatVersion = :version",
            version=FORMAT_VERSION,
            now=int(self.clock()),
            return_new=True,
        )
        return float(first_use["since"] + _LONGEST_OVERLAP_SECONDS + KEPT_SECONDS)


class Claim:
    """One attempt's hold on one key. Each write may be repeated by the SDK, or arrive late, without harm."""

    def __init__(self, store: KeyStore, key_digest: str, payload_digest: str) -> None:
        self.payload_digest = payload_digest
        self._table = store.table
        self._clock = store.clock
        self._key = store.prefix + key_digest
        self._unprefixed = partial(store.unprefixed, key_digest)
        self._holder = secrets.token_hex(16)
        self._taken_over = False

    def take(self, seconds: float) -> Record | None:
        """Holds the key for so long, or returns the record that is in the way."""
        if earlier := self._unprefixed_in_the_way():
            return earlier
        now = self._clock()
        claim = {
            "pk": self._key,
            "sk": _SORT_KEY,
            "formatVersion": FORMAT_VERSION,
            "payloadDigest": self.payload_digest,
            "holder": self._holder,
            "heldUntil": now + seconds,
            "expiration": int(now) + KEPT_SECONDS,
        }
        try:
            replaced = self._table.put(
                claim, _FREE, now=now, version=FORMAT_VERSION, payload=self.payload_digest, return_old=True
            )
        except ConditionFailed as refusal:
            # It is our own if the reply to the SDK's first try was lost.
            return None if refusal.item.get("holder") == self._holder else _record(refusal.item, now)
        self._taken_over = bool(replaced) and _is_live(replaced, now)
        return None

    def look(self) -> Record | None:
        return self._unprefixed_in_the_way() or self._live_record(self._table.get(self._key, _SORT_KEY))

    def _unprefixed_in_the_way(self) -> Record | None:
        record = self._live_record(self._unprefixed())
        may_take_over = record and record.abandoned and record.payload_digest == self.payload_digest
        return None if may_take_over else record

    def _live_record(self, item: Item | None) -> Record | None:
        now = self._clock()
        return _record(item, now) if item and _is_live(item, now) else None

    def mark_sent(self) -> None:
        self._while_ours(self._table.update, "SET sentAt = :now")

    def answer(self, text: str) -> None:
        self._while_ours(self._table.update, "SET answer = :answer", answer=text)

    def release(self) -> None:
        if self._taken_over:
            # The attempt before this one may have had an effect, so the key stays bound to its payload.
            self._while_ours(self._table.update, "SET heldUntil = :never REMOVE sentAt", never=0)
        else:
            self._while_ours(self._table.delete)

    def _while_ours(self, write: Callable[..., object], *change: str, **values: Any) -> None:
        try:
            write(self._key, _SORT_KEY, *change, _STILL_OURS, holder=self._holder, now=self._clock(), **values)
        except ConditionFailed:
            raise ClaimLost from None


def _is_live(item: Item, now: float) -> bool:
    return bool(item["expiration"] > now)


def _record(item: Item, now: float) -> Record:
    if item["formatVersion"] != FORMAT_VERSION:
        raise ValueError("The record is in another format")
    return Record(item["payloadDigest"], held=item["heldUntil"] > now, sent="sentAt" in item, answer=item.get("answer"))
