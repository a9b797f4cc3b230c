"""Selects records and shows them as events. Every hour that is listed is verified on the way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NotRequired, cast

from typing_extensions import TypedDict

from wicketgate.audit import hours, records
from wicketgate.audit.records import Record
from wicketgate.audit.verifier import Integrity, Report, Verifier

UNFINISHED = "unfinished"
# A tool call ends within seconds, but an operator's command, such as pruning, can run for hours.
_OPERATOR_HOURS = 24
# A late or suspect outcome must not make a sealed intent look finished.
_CREDIBLE = ("sealed", "unsealed")
_TEXTS = {
    "id": "id",
    "time": "timestamp",
    "actor": "actorId",
    "action": "action",
    "kind": "kind",
    "outcome": "outcome",
    "call": "correlationId",
    "client": "clientId",
    "source": "source",
    "token": "tokenFingerprint",
    "config": "configHash",
    "reason": "reason",
    "approver": "approver",
    "prev": "prevEventHash",
    "hash": "eventHash",
}


class Event(TypedDict):
    id: str
    timestamp: str
    actorId: str
    action: str
    targetId: str
    targets: NotRequired[list[str]]
    targetsOmitted: NotRequired[int]
    kind: str
    outcome: NotRequired[str]
    durationMs: NotRequired[int]
    replayed: NotRequired[bool]
    integrity: Integrity
    correlationId: NotRequired[str]
    clientId: NotRequired[str]
    source: NotRequired[str]
    tokenFingerprint: NotRequired[str]
    configHash: NotRequired[str]
    reason: NotRequired[str]
    approver: NotRequired[str]
    chain: str
    seq: int
    prevEventHash: str
    eventHash: str
    rules: NotRequired[list[int]]


@dataclass(frozen=True)
class Filters:
    since: str | None = None
    until: str | None = None
    actor: str | None = None
    action: str | None = None
    target: str | None = None
    outcome: str | None = None

    def admit(self, record: Record) -> bool:
        """For `unfinished` this admits every intent, since the rest of the log decides."""
        return (
            (self.since is None or record["time"] >= self.since)
            and (self.until is None or record["time"] < self.until)
            and self.actor in (None, record["actor"])
            and self.action in (None, record["action"])
            and (self.target is None or any(map(self._is_target, record.get("targets", ()))))
            and (
                record["kind"] == "intent"
                if self.outcome == UNFINISHED
                else self.outcome in (None, record.get("outcome"))
            )
        )

    def _is_target(self, target: str) -> bool:
        return self.target in (target, str(target).partition(":")[2])


def position(time: str, chain: str, seq: int) -> str:
    """Sorts as text, in the order of listings. A bare hour sorts before all of that hour's records."""
    return f"{time}/{chain}/{records.sequence_key(seq)}"


class Listing:
    def __init__(
        self,
        verifier: Verifier,
        filters: Filters,
        on_record: Callable[[], None] = lambda: None,
        most_targets: int | None = None,
    ) -> None:
        self._most_targets = most_targets
        self._verifier = verifier
        self._filters = filters
        self._on_record = on_record

    def of_hour(self, hour: str, keep: int | None = None, before: str | None = None) -> list[Event]:
        """The last `keep` matches before a position, oldest first."""
        matches: list[tuple[str, str, Record]] = []
        outcomes: dict[str, tuple[str, int]] = {}
        only_unfinished = self._filters.outcome == UNFINISHED

        def visit(chain: str, record: Record) -> None:
            self._on_record()
            if record["kind"] == "outcome":
                outcomes[_call_of(record)] = chain, record["seq"]
            place = position(record["time"], chain, record["seq"])
            if keep != 0 and self._filters.admit(record) and (before is None or place < before):
                matches.append((place, chain, self._abridged(record)))
                if keep and not only_unfinished and len(matches) > 2 * keep:
                    matches[:] = _last(matches, keep)

        integrity_by_chain = self._verifier.check(hour, visit)
        finished = {call for call, (chain, seq) in outcomes.items() if integrity_by_chain[chain].of(seq) in _CREDIBLE}
        if not only_unfinished:
            matches = _last(matches, keep)
        intents = [record for *_, record in matches if record["kind"] == "intent" and _call_of(record) not in finished]
        unfinished = self._still_open(hour, intents)
        if only_unfinished:
            matches = _last([match for match in matches if _call_of(match[2]) in unfinished], keep)
        return [
            _event(chain, record, integrity_by_chain[chain].of(record["seq"]), _call_of(record) in unfinished)
            for _, chain, record in matches
        ]

    def _abridged(self, record: Record) -> Record:
        """At once, since a page of records with all their targets can fill a function's memory."""
        targets, omitted = record.get("targets", ()), record.get("targetsOmitted")
        if self._most_targets is None or not isinstance(targets, list) or len(targets) <= self._most_targets:
            return record
        omitted = (omitted if isinstance(omitted, int) else 0) + len(targets) - self._most_targets
        return {**record, "targets": targets[: self._most_targets], "targetsOmitted": omitted}

    def _still_open(self, hour: str, intents: list[Record]) -> set[str]:
        """The calls among these whose outcome is not in a later hour either."""
        waiting = {_call_of(record) for record in intents}
        slow = {_call_of(record) for record in intents if record["action"].startswith("operator:")}
        seen: list[tuple[str, Record]] = []

        def visit(chain: str, record: Record) -> None:
            self._on_record()
            if record["kind"] == "outcome" and _call_of(record) in waiting:
                seen.append((chain, record))

        for distance in range(1, _OPERATOR_HOURS + 1):
            later = hours.shifted(hour, distance)
            if later >= self._verifier.end_hour or not (waiting if distance == 1 else waiting & slow):
                break
            integrity_by_chain = self._verifier.check(later, visit, Report())
            waiting -= {
                _call_of(record) for chain, record in seen if integrity_by_chain[chain].of(record["seq"]) in _CREDIBLE
            }
            seen.clear()
        return waiting


def _call_of(record: Record) -> str:
    return str(record.get("call", record["id"]))


def _last(matches: list[tuple[str, str, Record]], keep: int | None) -> list[tuple[str, str, Record]]:
    return sorted(matches, key=lambda match: match[0])[-keep if keep else 0 :]


def _text(value: object) -> str:
    # JSON can spell half of a surrogate pair, which no encoder downstream would accept.
    return str(value).encode(errors="backslashreplace").decode()


def _event(chain: str, record: Record, integrity: Integrity, unfinished: bool) -> Event:
    fields = cast(dict[str, Any], record)
    event: dict[str, Any] = {shown: _text(fields[name]) for name, shown in _TEXTS.items() if fields.get(name)}
    event = dict.fromkeys(("id", "actorId", "action", "kind", "prevEventHash", "eventHash"), "") | event
    targets = [_text(target) for target in record.get("targets", ())]
    event |= {"targetId": targets[0] if targets else "", "integrity": integrity, "chain": chain, "seq": record["seq"]}
    if len(targets) > 1:
        event["targets"] = targets
    event |= {name: fields[name] for name in ("targetsOmitted", "durationMs") if type(fields.get(name)) is int}
    if isinstance(rules := fields.get("rules"), list):
        event["rules"] = [number for number in rules if type(number) is int]
    if record.get("replayed"):
        event["replayed"] = True
    if unfinished and record["kind"] == "intent":
        event["outcome"] = UNFINISHED
    return cast(Event, event)
