"""Checks the log against its seals, an hour at a time and in any order, holding one page of one chain."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from wicketgate.audit import chains, hours
from wicketgate.audit.ledger import Ledger
from wicketgate.audit.records import Record, hour_of
from wicketgate.audit.seals import BadSeal, PublicKey, Seal
from wicketgate.audit.store import Source, earliest_hour
from wicketgate.errors import shorten

MAX_SEAL_AGE_MINUTES = 30
_KEPT = 100
_STEPS_BACK = 16

Integrity = Literal["sealed", "unsealed", "late", "suspect"]
Visitor = Callable[[str, Record], None]


@dataclass(frozen=True)
class Finding:
    message: str
    chain: str | None = None
    seq: int | None = None


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    """The first hundred."""
    sealed: int = 0
    unsealed: int = 0
    late: int = 0
    suspect: int = 0
    first_late: str | None = None

    @property
    def valid(self) -> bool:
        return not self.findings

    def add(self, message: str, chain: str | None = None, seq: int | None = None) -> None:
        finding = Finding(message, chain, seq)
        if len(self.findings) < _KEPT and finding not in self.findings:
            self.findings.append(finding)


@dataclass(frozen=True)
class ChainIntegrity:
    """What can be said of a chain's records once all of them have been read."""

    sealed_through: int
    rest: Integrity

    def of(self, seq: int) -> Integrity:
        return "sealed" if seq <= self.sealed_through else self.rest


class Verifier:
    """Takes the newest seal before it reads any record, so writers and the sealer can carry on meanwhile."""

    def __init__(self, source: Source, key: PublicKey, now: float, max_age_minutes: int = MAX_SEAL_AGE_MINUTES) -> None:
        self.report = Report()
        self._source = source
        self._ledger = Ledger(source, key)
        self.now = now
        self._max_age_minutes = max_age_minutes
        self.newest = self._find_newest()
        if self.newest:
            self.first_hour = self.newest.kept_from
            self.end_hour = hours.shifted(max(hour_of(now), self.newest.time[:13]), 1)
            if self._is_overdue(self.newest.through):
                self.report.add(
                    f"The newest seal, {self.newest.number}, reaches only to {self.newest.through}, more than "
                    f"{max_age_minutes} minutes ago. The sealer is failing, or later seals were removed."
                )
        else:
            self.first_hour = earliest_hour(source, hour_of(now))
            self.end_hour = hours.shifted(hour_of(now), 1)

    def _find_newest(self) -> Seal | None:
        top = self._source.newest_number()
        if self._source.is_hidden(top + 1):
            self.report.add(f"Seal {top + 1} was deleted: it lies under a delete marker in the bucket.")
        for number in range(top, max(0, top - _STEPS_BACK), -1):
            seal = self._ledger.get(number)
            if isinstance(seal, Seal):
                return seal
            self.report.add(f"Seal {number} {seal}.")
        return None

    def _is_overdue(self, time: str) -> bool:
        return self.now - hours.epoch_of(time) > self._max_age_minutes * 60

    def hours_within(self, since: str | None = None, until: str | None = None) -> list[str]:
        """The hours of the log that overlap these times. `until` is exclusive."""
        first = max(self.first_hour, since[:13]) if since else self.first_hour
        if until is None or until >= hours.start_of(self.end_hour):
            return hours.between(first, self.end_hour)
        if until <= hours.start_of(first):
            return []
        on_the_hour = until == hours.start_of(until[:13])
        return hours.between(first, hours.shifted(until[:13], 0 if on_the_hour else 1))

    def first_seal_for(self, hour: str) -> int:
        """The lowest number that checking this hour reads."""
        return self._ledger.covering(hours.shifted(hour, -1), self.newest) if self.newest else 1

    def expect(self, number: int, seal_hash: str, hour: str) -> None:
        """Checks a seal that the auditor kept, and every link from it, or from this hour's seals, to the newest."""
        seal = self._ledger.get(number)
        if isinstance(seal, BadSeal):
            self.report.add(f"The expected seal {number} {seal}.")
        elif seal.hash != seal_hash:
            self.report.add(f"Seal {number} is not the expected one: its hash is {seal.hash}.")
        else:
            last = max(number, self.newest.number if self.newest else 0)
            for _ in self._linked(min(number, self.first_seal_for(hour)), last, report=self.report):
                pass

    def _linked(self, first: int, last: int, *, report: Report) -> Iterator[Seal]:
        before: Seal | BadSeal | None = None
        for number, seal in self._ledger.run(first, last):
            if isinstance(seal, BadSeal):
                report.add(f"Seal {number} {seal}.")
            else:
                if isinstance(before, Seal) and not seal.continues(before):
                    report.add(f"Seal {number} does not follow seal {number - 1}, so one of the two was replaced.")
                yield seal
            before = seal

    def check(self, hour: str, visit: Visitor | None = None, report: Report | None = None) -> dict[str, ChainIntegrity]:
        """Adds an hour to the report. `visit` sees each readable record before its integrity is known."""
        report = report or self.report
        marks: dict[str, set[tuple[int, str]]] = {}
        cover: Seal | None = None
        rest: Integrity = "unsealed"
        if self.newest:
            last = self._ledger.covering(hour, self.newest)
            for cover in self._linked(min(self.first_seal_for(hour), last), last, report=report):
                for chain, head in cover.heads_in(hour).items():
                    marks.setdefault(chain, set()).add(head)
            if hour < self.newest.open_from:
                rest = "late"
                if not (cover and cover.closes(hour)):
                    report.add(f"The seal that closed the hour {hour} cannot be found.")
                    rest = "suspect"

        listed = set(self._source.chains(hour))
        broken = {chain: why for chain, why in (cover.broken if cover else {}).items() if hours.of_chain(chain) == hour}
        integrity_by_chain = {}
        for chain in sorted(listed.union(marks, broken)):
            if hours.of_chain(chain) != hour:
                report.add(f"The hour {hour} lists {shorten(chain)}, which is not one of its chains.")
                continue
            sealed_heads = marks.get(chain, set())
            integrity_by_chain[chain] = self._check_chain(chain, sealed_heads, broken.get(chain), rest, visit, report)
            if chain not in listed:
                report.add(f"Chain {shorten(chain)} was removed from its hour's list.", chain)
        return integrity_by_chain

    def _check_chain(
        self,
        chain: str,
        marks: set[tuple[int, str]],
        noted: tuple[int, str] | None,
        rest: Integrity,
        visit: Visitor | None,
        report: Report,
    ) -> ChainIntegrity:
        marked = {seq for seq, _ in marks}
        head, proven, count = chains.START, 0, 0
        problem: tuple[int, str] | None = None
        for item in self._source.items(chain):
            count += 1
            record = chains.parse(chain, item)
            if record and visit:
                # By its place in the chain, because a forged body could claim the number of a sealed record.
                visit(chain, record | {"seq": count})
            if problem:
                continue
            if flaw := chains.flaw(chain, head, item, record):
                problem = head[0] + 1, flaw
                continue
            head = head[0] + 1, item.hash
            if head in marks:
                proven = head[0]
            elif head[0] in marked:
                others = f"or a later one up to {head[0]} " if head[0] > proven + 1 else ""
                problem = proven + 1, f"{others}is not what was sealed"
            if record and count == 1 and not self.newest:
                self._check_youth(record, report)
        # A new chain's listing can be read a moment before its first record.
        problem = problem or _flaw_at_end(head[0], max(marked, default=0 if rest == "unsealed" else 1), noted)
        if problem:
            seq, cause = problem
            report.add(f"Record {seq} of chain {shorten(chain)} {cause}.", chain, seq)
            rest = "suspect"
        report.sealed += proven
        setattr(report, rest, getattr(report, rest) + count - proven)
        if rest == "late" and count > proven:
            report.first_late = report.first_late or f"record {proven + 1} of chain {shorten(chain)}"
        return ChainIntegrity(proven, rest)

    def _check_youth(self, record: Record, report: Report) -> None:
        try:
            overdue = self._is_overdue(record["time"])
        except ValueError:
            overdue = True
        if overdue:
            report.add(
                f"There is no valid seal, though there are records more than {self._max_age_minutes} minutes old. "
                "The sealer is failing, or the seals were removed."
            )


def _flaw_at_end(length: int, sealed: int, noted: tuple[int, str] | None) -> tuple[int, str] | None:
    """What can still be wrong with a chain whose links all hold."""
    if length < sealed:
        return length + 1, "is missing, and so is the rest of the chain"
    if noted:
        return noted[0], f"was found damaged by the sealer: it {noted[1]}"
    return None
