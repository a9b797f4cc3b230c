"""The life of one tool call: authorise, admit, invoke, record, and only then answer."""

import logging
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from wicketgate.audit.records import Entry
from wicketgate.audit.writer import AuditUnavailable, AuditWriter
from wicketgate.call import Call, Reply, as_failure
from wicketgate.clients import Clients
from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError, shorten
from wicketgate.settings import Settings
from wicketgate_front.admission import Admission
from wicketgate_front.arguments import further_scopes, normalise
from wicketgate_front.invoker import Invoker
from wicketgate_front.reporting import report_call
from wicketgate_front.tokens import Principal

logger = logging.getLogger(__name__)

UNKNOWN_TOOL = "UNKNOWN_TOOL"
# With the call's 21 s and the wait for its reply, this stays inside API Gateway's 29 s.
_OUTCOME_SECONDS = 5


@dataclass
class RequestContext:
    """One authenticated HTTP request."""

    principal: Principal
    deadline: Deadline
    correlation_id: str
    source_address: str
    request_state: str | None = None
    link_was_declined: bool = False
    missing_scope: str | None = None
    """Set while the request is handled, to turn its response into a 403."""
    further_scopes: Collection[str] = ()
    """What else that 403 asks for, so that no second one follows."""


class Calls:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self._catalogue = {entry["listing"]["name"]: entry for entry in settings.catalogue}
        self._error_kinds = settings.error_kinds
        self._executor = ThreadPoolExecutor(max_workers=128)
        self._admission = Admission(settings, clients, self._executor)
        self._invoker = Invoker(settings, clients)
        self._audit = AuditWriter(settings, clients)

    def run(self, request: RequestContext, name: str, arguments: dict[str, Any]) -> Reply:
        started = time.monotonic()
        intent = _intent(request, name)
        admitted = False
        try:
            tool, call = self._admit(request, name, arguments, intent)
            admitted = True
            reply = self._invoker.invoke(tool["family"], call, has_effect=_changes_something(tool))
        except ToolError as error:
            reply = {"error": as_failure(error)}
        recorded = self._record_outcome(intent, reply, time.monotonic() - started)
        # A change that has happened is reported as having happened; its intent is on record. A read is withheld.
        if admitted and not recorded and not _changes_something(tool):
            reply = {"error": as_failure(AuditUnavailable())}
        known_name = name if name in self._catalogue else "(unknown)"
        kind = self._error_kinds.get(reply["error"]["code"], "fault") if "error" in reply else None
        report_call(known_name, intent["actor"], _outcome(reply), kind, time.monotonic() - started, recorded=recorded)
        return reply

    def _admit(
        self, request: RequestContext, name: str, arguments: dict[str, Any], intent: Entry
    ) -> tuple[Mapping[str, Any], Call]:
        principal = request.principal
        try:
            if (tool := self._catalogue.get(name)) is None:
                raise ToolError(UNKNOWN_TOOL, f"Unknown tool: {shorten(name)}")
            request.further_scopes = further_scopes(arguments, tool["arguments"])
            principal.rights.require(*tool["scopes"])
            arguments = normalise(arguments, tool["arguments"], read_only=not _changes_something(tool))
        except ToolError:
            # A refused call counts against the limit too, and a suspended caller hears only that it is suspended.
            self._admission.admit(principal, None)
            raise
        resumed = self._admission.admit(
            principal, partial(self._audit.write, intent) if _changes_something(tool) else None
        )
        return tool, Call(
            name,
            arguments,
            principal.caller,
            principal.rights,
            request.deadline,
            request.correlation_id,
            request.request_state,
            request.link_was_declined,
            {number: rule for number, rule in principal.rules.items() if rule.covers_tool(tool["names"])},
            resumed,
        )

    def _record_outcome(self, intent: Entry, reply: Reply, seconds: float) -> bool:
        outcome: Entry = {
            **intent,
            **reply.get("notes", {}),
            "kind": "outcome",
            "outcome": _outcome(reply),
            "targets": reply.get("targets", []),
            "durationMs": round(seconds * 1000),
        }
        if reply.get("replayed"):
            outcome["replayed"] = True
        try:
            self._executor.submit(self._audit.write, outcome).result(_OUTCOME_SECONDS)
        except (AuditUnavailable, TimeoutError) as error:
            cause = error.cause if isinstance(error, AuditUnavailable) else "it took too long"
            logger.error("The outcome %s of %s was not recorded: %s", outcome["outcome"], intent["call"], cause)
            return False
        return True


def _outcome(reply: Reply) -> str:
    return reply["error"]["code"] if "error" in reply else "ok"


def _changes_something(tool: Mapping[str, Any]) -> bool:
    return not tool["listing"]["annotations"]["readOnlyHint"]


def _intent(request: RequestContext, name: str) -> Entry:
    caller = request.principal.caller
    entry: Entry = {
        "kind": "intent",
        # An unknown name is the agent's own text, and must not pass for the action of an operator or a function.
        "action": shorten(name).replace(":", "?"),
        "actor": caller.id,
        "call": request.correlation_id,
        "source": request.source_address,
        "token": request.principal.fingerprint,
    }
    return entry | {"client": caller.client} if caller.client else entry
