"""From a submitted form to a recorded and signed decision."""

import base64
import logging
from functools import cached_property
from typing import Any

from starlette.datastructures import QueryParams

from wicketgate.approvals.requests import LARGEST_VALUE_BYTES, Decision, SealedValue
from wicketgate.approvals.store import Approvals, Case
from wicketgate.audit.records import Entry
from wicketgate.audit.writer import AuditUnavailable, AuditWriter
from wicketgate.clients import Clients
from wicketgate.ids import new_id
from wicketgate.settings import Settings
from wicketgate.telemetry import Metric, correlation_id, measure
from wicketgate_console.admission import BARRED, may_approve
from wicketgate_console.describing import description_of
from wicketgate_console.provider import Person
from wicketgate_console.refusal import Refusal

logger = logging.getLogger(__name__)

LONGEST_REASON = 500
_TAG_BYTES = 16
_SEALED_SIZES = {
    "wrapped_key": [3072 // 8],
    "iv": [12],
    "ciphertext": range(_TAG_BYTES + 1, _TAG_BYTES + LARGEST_VALUE_BYTES + 1),
}


class Deciding:
    def __init__(self, settings: Settings, clients: Clients, approvals: Approvals, audit: AuditWriter) -> None:
        self._resources = settings.resources
        self._clients = clients
        self._approvals = approvals
        self._audit = audit

    @cached_property
    def entry_key(self) -> str:
        """The public half, as SubjectPublicKeyInfo in base64."""
        key = self._clients.aws("kms").get_public_key(KeyId=self._resources["entry_key"])["PublicKey"]
        return base64.b64encode(key).decode()

    def decide(self, case: Case, person: Person, form: QueryParams, source: str) -> None:
        """Does nothing if the request was decided or cancelled a moment before."""
        decision = Decision(
            request_hash=case.hash,
            approver=person.identity,
            approver_aliases=person.aliases,
            time=self._clients.clock(),
            **_choices(case, form),
        )
        request = case.request
        if decision.approved and not may_approve(person, request):
            raise Refusal(403, "Nothing was decided", BARRED, code="FORBIDDEN", offer_sign_in=True)
        intent = Entry(
            kind="intent",
            action="console:approve" if decision.approved else "console:deny",
            actor=person.identity,
            approver=person.identity,
            call=correlation_id() or new_id("call", decision.time),
            source=source,
            targets=[f"request:{request.token}", *description_of(request).targets],
        )
        try:
            self._audit.write(intent)
        except AuditUnavailable as error:
            logger.error("A decision could not be recorded: %s", error.cause)
            advice = "The audit log cannot be written, and no decision is made without a record. Try again."
            raise Refusal(503, "Nothing was decided", advice, offer_sign_in=True) from None
        # A write that fails may still have landed.
        outcome = "OUTCOME_UNKNOWN"
        try:
            outcome = "ok" if self._approvals.decide(case, decision) else "CONFLICT"
        finally:
            self._record_outcome(intent, outcome)

    def _record_outcome(self, intent: Entry, outcome: str) -> None:
        try:
            self._audit.write(intent | {"kind": "outcome", "outcome": outcome})
        except AuditUnavailable as error:
            logger.error("The outcome %s of %s could not be recorded: %s", outcome, intent["call"], error.cause)
            measure(Metric.FAULTS)


def stands(case: Case, person: Person, form: QueryParams) -> bool:
    """Whether the request's decision is the one in this form, which a double click sends twice."""
    if case.decided_by != person.identity or (case.state == "denied") != (form.get("decision") == "deny"):
        return False
    return case.state == "denied" or form.get("ciphertext", "") in (case.decision_text or "")


def _choices(case: Case, form: QueryParams) -> dict[str, Any]:
    choice, entry = form.getlist("decision"), description_of(case.request).entry
    if choice not in (["approve"], ["deny"]):
        raise _malformed("The form says neither approve nor deny.")
    if choice == ["deny"]:
        reason = " ".join(form.get("reason", "").split())
        if len(reason) > LONGEST_REASON:
            raise _malformed(f"A reason can have at most {LONGEST_REASON} characters.")
        return {"approved": False, "reason": reason}
    if entry is None:
        return {"approved": True}
    offered, ticked = entry.hosts, set(form.getlist("host"))
    if not ticked.issubset(offered):
        raise _malformed("The form confirms a host that the request does not name.")
    return {"approved": True, "hosts": tuple(host for host in offered if host in ticked), "value": _sealed(form)}


def _sealed(form: QueryParams) -> SealedValue:
    parts = {name: form.get(name, "") for name in _SEALED_SIZES}
    try:
        fits = all(len(base64.b64decode(parts[name], validate=True)) in sizes for name, sizes in _SEALED_SIZES.items())
    except ValueError:
        fits = False
    if not fits:
        raise _malformed(f"The value must be 1 to {LARGEST_VALUE_BYTES:,} bytes, encrypted by the page's script.")
    return SealedValue(**parts)


def _malformed(cause: str) -> Refusal:
    return Refusal(400, "Nothing was decided", cause, code="INVALID_ARGUMENT", offer_sign_in=True)
