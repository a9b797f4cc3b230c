"""One DynamoDB item for each idempotency key, changed only by conditional writes.

DynamoDB can take days to delete an expired item, so every condition and every read compares the expiry itself.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wicketgate.clients import Clients
from wicketgate.settings import Settings
from wicketgate.tables import ConditionFailed, Item, Table

FORMAT_VERSION = 1
KEPT_SECONDS = 24 * 3600
_SORT_KEY = "key"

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
    """A family that is built with one needs `CLAIM_KEYS` in its registry entry."""

    def __init__(self, settings: Settings, clients: Clients) -> None:
        self.table = Table(clients, settings.resources["idempotency"])
        self.clock = clients.clock


class Claim:
    """One attempt's hold on one key. Each write may be repeated by the SDK, or arrive late, without harm."""

    def __init__(self, store: KeyStore, key_digest: str, payload_digest: str) -> None:
        self.payload_digest = payload_digest
        self._table = store.table
        self._clock = store.clock
        self._key = key_digest
        self._holder = secrets.token_hex(16)
        self._taken_over = False

    def take(self, seconds: float) -> Record | None:
        """Holds the key for so long, or returns the record that is in the way."""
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
        item = self._table.get(self._key, _SORT_KEY)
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
