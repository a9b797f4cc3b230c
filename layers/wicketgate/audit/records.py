"""The stored form of an audit record, format 1.

A record is an item `pk = chain#HOUR#RANDOM`, `sk` = its number in the chain, `body` = JSON text, `hash` = SHA-256 of
that text. The text itself is stored and hashed, so no reader has to serialise anything the same way again. Each body
names its chain, its number and the hash before it. A chain is listed as an item `pk = hour#HOUR`, `sk` = its ID.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Literal, NotRequired, Required, TypedDict

from wicketgate.ids import timestamp

FORMAT = 1
FIRST_PREVIOUS = "0" * 64
LATE_SECONDS = 600
"""A record that is acknowledged has reached its chain no later than this after the end of the chain's hour."""

# An item holds 400 KB at most, and a record that cannot be written would fail its call.
_TARGET_CHARACTERS = 512
_TARGETS_BYTES = 300_000


class Entry(TypedDict, total=False):
    """What a writer has to say. It holds no argument values beyond these."""

    kind: Required[Literal["intent", "outcome", "event"]]
    """An intent precedes an effect, and the outcome with the same `call` closes it. An event stands alone."""
    action: Required[str]
    """A tool's name, or for what is not a tool call something like `operator:suspend`."""
    actor: Required[str]
    call: str
    """The correlation ID."""
    client: str
    source: str
    token: str
    config: str
    targets: list[str]
    targetsOmitted: int
    reason: str
    approver: str
    rules: list[int]
    """The places in the config of the rules that denied the call or asked about it."""
    outcome: str
    """`ok`, or an error code."""
    durationMs: int
    replayed: bool
    """The answer came from an idempotency record, and nothing ran."""


class Record(Entry):
    v: int
    id: str
    """Two records with one ID are the same record, written again because the first came too late to be sealed."""
    time: str
    chain: str
    seq: int
    """From 1."""
    prev: str
    hash: NotRequired[str]
    """Not in the body. Readers add it."""


def hour_of(epoch: float) -> str:
    """Such as 2027-01-02T03."""
    return timestamp(epoch)[:13]


def hour_key(hour: str) -> str:
    return f"hour#{hour}"


def chain_key(chain: str) -> str:
    return f"chain#{chain}"


def sequence_key(seq: int) -> str:
    return f"{seq:010d}"


def hash_of(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()


def body_of(record: Mapping[str, object]) -> str:
    # ASCII only, so that it survives any file, terminal or table unchanged.
    return json.dumps(record, sort_keys=True, separators=(",", ":"))


def bounded(entry: Entry) -> Entry:
    kept: list[str] = []
    budget = _TARGETS_BYTES
    targets = list(dict.fromkeys(entry.get("targets", ())))
    for target in targets:
        shortened = target if len(target) <= _TARGET_CHARACTERS else f"{target[:_TARGET_CHARACTERS]}..."
        budget -= len(json.dumps(shortened)) + 1
        if budget < 0:
            return entry | {"targets": kept, "targetsOmitted": len(targets) - len(kept)}
        kept.append(shortened)
    return entry | {"targets": kept} if kept else entry
