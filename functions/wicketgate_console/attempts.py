"""Records what a person who has signed in was refused."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from wicketgate.audit.records import Entry
from wicketgate.audit.writer import AuditUnavailable, AuditWriter
from wicketgate.telemetry import Metric, correlation_id, measure
from wicketgate_console.flow import Flow
from wicketgate_console.provider import Person
from wicketgate_console.refusal import Refusal
from wicketgate_console.sign_ins import SignIns

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attempt:
    action: str
    flow: Flow
    person: Person
    source: str


class Attempts:
    def __init__(self, audit: AuditWriter, sign_ins: SignIns) -> None:
        self._audit = audit
        self._sign_ins = sign_ins

    @contextmanager
    def watching(self, attempt: Attempt) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            if refusal.code:
                self.refused(attempt, refusal.code)
            raise

    def refused(self, attempt: Attempt, code: str) -> None:
        """Once for each sign-in, action and code, so that reloading a page cannot fill the log."""
        note = f"{attempt.action} {code}"
        if self._sign_ins.has_noted(attempt.flow, note):
            return
        entry = Entry(
            kind="event",
            action=attempt.action,
            actor=attempt.person.identity,
            source=attempt.source,
            targets=[f"request:{attempt.flow.token}"],
            outcome=code,
        )
        if call := correlation_id():
            entry["call"] = call
        try:
            self._audit.write(entry)
        except AuditUnavailable as error:
            logger.error("The refusal %s could not be recorded: %s", note, error.cause)
            measure(Metric.FAULTS)
        else:
            self._sign_ins.note(attempt.flow, note)
