"""One page of what a person may decide, and what was decided lately."""

from bisect import insort
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from wicketgate.approvals.store import Case
from wicketgate_console.addresses import Addresses
from wicketgate_console.admission import may_approve
from wicketgate_console.describing import description_of
from wicketgate_console.markup import shortened
from wicketgate_console.provider import Person
from wicketgate_console.standing import Obstacles, Standing, standing_of

MOST_WAITING = 25
MOST_DECIDED = 10
_MOST_FACTS = 3


@dataclass(frozen=True)
class Line:
    """All that is kept of a request, which may be large."""

    token: str
    title: str
    facts: tuple[str, ...]
    requester: str
    address: str | None
    created: float
    expires: float
    standing: Standing | None
    decided_by: str
    decided_at: float

    @property
    def place(self) -> str:
        """Sorts by age, and stays put when requests before it are decided."""
        return f"{self.created:017.6f}-{self.token}"


@dataclass
class Inbox:
    waiting: list[Line] = field(default_factory=list)
    decided: list[Line] = field(default_factory=list)
    total: int = 0
    earlier: int = 0
    """How many wait on the pages before this one."""


def gather(cases: Iterable[Case], person: Person, obstacles: Obstacles, after: str, now: float) -> Inbox:
    inbox = Inbox()
    for case in (case for case in cases if may_approve(person, case.request)):
        line = _line(case, now)
        if case.decided_at:
            insort(inbox.decided, line, key=lambda each: -each.decided_at)
            del inbox.decided[MOST_DECIDED:]
        elif line.standing is None and not obstacles.is_of_another_config(case.request):
            inbox.total += 1
            if line.place <= after:
                inbox.earlier += 1
            else:
                insort(inbox.waiting, line, key=lambda each: each.place)
                del inbox.waiting[MOST_WAITING:]
    return inbox


def with_addresses(inbox: Inbox, addresses: Addresses) -> Inbox:
    def named(line: Line) -> Line:
        return replace(line, address=line.address or addresses.of(line.requester))

    return replace(inbox, waiting=list(map(named, inbox.waiting)), decided=list(map(named, inbox.decided)))


def _line(case: Case, now: float) -> Line:
    request, described = case.request, description_of(case.request)
    facts = [row.texts[0] for row in described.facts if row.is_code and row.texts]
    return Line(
        token=request.token,
        title=shortened(described.title),
        facts=tuple(map(shortened, facts[:_MOST_FACTS])),
        requester=request.requester,
        address=request.requester_address,
        created=request.created,
        expires=request.expires,
        standing=standing_of(case, now),
        decided_by=case.decided_by or "",
        decided_at=case.decided_at or 0,
    )
