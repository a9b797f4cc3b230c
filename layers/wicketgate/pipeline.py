"""The path that every call takes inside a family. The front has recorded its intent, and records its outcome."""

import inspect
import json
import logging
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Generic

from wicketgate.call import Call, Reply, as_failure
from wicketgate.config.rules import Rule
from wicketgate.errors import ToolError, aws_error_code, trace_without_values
from wicketgate.idempotency import run_once
from wicketgate.idempotency_store import KeyStore
from wicketgate.telemetry import Metric, measure
from wicketgate.tools import KEY_ARGUMENT, Arguments, ServiceT, Tool

if TYPE_CHECKING:
    from wicketgate.approvals.gate import Gate

logger = logging.getLogger(__name__)

Handler = Callable[[dict[str, Any], Any], Any]


class Family(Generic[ServiceT]):
    """Trusts the caller in the event, so only the front and the schedules may invoke its function."""

    def __init__(
        self,
        service: ServiceT,
        tools: Iterable[Tool[ServiceT]],
        jobs: Mapping[str, Callable[[], Any]] | None = None,
        *,
        keys: KeyStore | None = None,
    ) -> None:
        self.service = service
        self._tools = {tool.name: tool for tool in tools}
        self._jobs = jobs or {}
        self._keys = keys
        self.gate: Gate | None = None
        """Set by `assemble` if a rule asks, so that no family has to remember it."""
        if keys is None and (changing := [tool.name for tool in self._tools.values() if not tool.read_only]):
            raise ValueError(f"{changing[0]} changes something, so its family needs keys=KeyStore(settings, clients)")

    def __call__(self, event: dict[str, Any], context: object = None) -> Any:
        if "job" in event:
            # A failure is raised, so that Lambda counts it as an error and tries again.
            return self._jobs[event["job"]]()
        return self._answer(Call.from_event(event))

    def _answer(self, call: Call) -> Reply:
        reply = _reporting_failure(call, partial(self._handle, call)) | {"targets": call.targets, "notes": call.notes}
        return reply | {"link": call.attempt.link} if call.attempt.link else reply

    def _handle(self, call: Call) -> Reply:
        tool = self._tools[call.tool]
        _require_time(call)
        call.rights.require(*tool.scopes)
        arguments = tool.parse(call)
        resource = tool.authorise(self.service, call, arguments) if tool.authorise else None
        asking = _rules_that_ask(call, tool.as_json(arguments)) if call.rules else {}
        run = partial(self._run, tool, call, arguments, resource, asking)
        if self._keys is None or tool.read_only or call.arguments.get(KEY_ARGUMENT) is None:
            return run()
        scope = tool.key_scope(arguments) if tool.key_scope else ""
        return run_once(self._keys, call, scope, tool.keyed_payload(arguments), partial(_reporting_failure, call, run))

    def _run(
        self, tool: Tool[ServiceT], call: Call, arguments: Arguments, resource: object, asking: Mapping[int, Rule]
    ) -> Reply:
        _require_time(call)
        if call.attempt.waited_for_key and tool.authorise:
            # What was allowed before the wait may have been stopped during it.
            resource = tool.authorise(self.service, call, arguments)
        if asking:
            if self.gate is None:
                raise ToolError("UNAVAILABLE", "A rule has changed, and its deploy has not finished. Try again.")
            preview = partial(self._apply, tool.preview, call, arguments, resource) if tool.preview else lambda: None
            call = self.gate.pass_through(call, tool, tool.as_json(arguments), asking, preview)
        return tool.render(self._apply(tool.run, call, arguments, resource))

    def _apply(self, step: Callable[..., Any], call: Call, arguments: Arguments, resource: object) -> Any:
        takes_the_resource = len(inspect.signature(step).parameters) == 4
        return step(self.service, call, arguments, *([resource] if takes_the_resource else []))


def _rules_that_ask(call: Call, parsed: dict[str, Any]) -> dict[int, Rule]:
    """Raises if one denies the call."""
    applying = {number: rule for number, rule in call.rules.items() if rule.applies_to(parsed)}
    if denying := [number for number, rule in applying.items() if rule.action == "deny"]:
        call.notes["rules"] = denying
        rule = applying[denying[0]]
        conditions = (f"{name} is {' or '.join(map(json.dumps, values))}" for name, values in rule.unless.items())
        unless = f", unless {' and '.join(conditions)}" if rule.unless else ""
        raise ToolError(
            "RULE_DENIED", f"Nothing ran. A rule forbids this call{unless}. {rule.description or ''}".strip()
        )
    if applying:
        call.notes["rules"] = list(applying)
    return applying


def _require_time(call: Call) -> None:
    if not call.deadline.remaining:
        # The front has stopped waiting, and the agent may already be acting on that.
        raise ToolError("UNAVAILABLE", "The call arrived after its deadline, and nothing ran. Try again.")


def _reporting_failure(call: Call, step: Callable[[], Reply]) -> Reply:
    try:
        return step()
    except ToolError as error:
        return {"error": as_failure(error)}
    except Exception as error:
        logger.error("%s failed (%s): %s", call.tool, call.correlation_id, trace_without_values(error))
        from_aws = _failure_of_aws(error)
    look_up = f"the operator can look up {call.correlation_id}."
    if call.attempt.sends:
        # The front counts INTERNAL_ERROR, but cannot tell this from an upstream that did not answer.
        measure(Metric.FAULTS)
        message = (
            "The tool failed after it began to send the change, which may or may not have taken effect. "
            f"Read the current state before you send it again; {look_up}"
        )
        return {"error": {"code": "OUTCOME_UNKNOWN", "message": message}}
    if from_aws:
        message = f"A request to AWS failed ({from_aws}). Try again; {look_up}"
        return {"error": {"code": "STORAGE_UNAVAILABLE", "message": message}}
    return {"error": {"code": "INTERNAL_ERROR", "message": f"The tool failed unexpectedly. Try again; {look_up}"}}


def _failure_of_aws(error: Exception) -> str | None:
    """Its name. A malformed request is our own fault, which no retry mends."""
    name = aws_error_code(error) or type(error).__name__
    return name if type(error).__module__.startswith("botocore") and "Validation" not in name else None
