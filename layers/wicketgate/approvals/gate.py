"""Holds a call that a rule asks about until a person has approved exactly that call."""

import base64
import hashlib
import hmac
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from wicketgate.approvals.desk import Desk, already_closed
from wicketgate.approvals.requests import Description, Panel, Request, Row
from wicketgate.approvals.store import Case
from wicketgate.argument_values import Concealed, revealed
from wicketgate.call import RULE_TOKEN_PREFIX, Call
from wicketgate.clients import Clients
from wicketgate.config.rules import Rule
from wicketgate.errors import ToolError
from wicketgate.ids import timestamp
from wicketgate.settings import Settings
from wicketgate.tools import Tool

USE_SECONDS = 15 * 60


class RuleRequest(Request):
    binding: str
    """A digest of everything that must be the same when the call is repeated."""
    preview: Panel | None


class Gate:
    def __init__(self, settings: Settings, clients: Clients, family: str) -> None:
        self._prefix = f"{RULE_TOKEN_PREFIX}{family}."
        self._desk = Desk(settings, clients, family, self._prefix)
        self._config = settings.config.digest
        self._digest_key = settings.resources["digest_key"]
        self._clients = clients

    def pass_through(
        self,
        call: Call,
        tool: Tool[Any],
        arguments: dict[str, Any],
        rules: Mapping[int, Rule],
        preview: Callable[[], Panel | None],
    ) -> Call:
        """Uses up an approval and returns the call as the tool is to see it, or else raises."""
        given = {name: value for name, value in arguments.items() if value is not None or name in call.arguments}
        shown = self._with_digests(tool, given, [path.split(".") for path in tool.secret_paths()])
        found = tuple(dict.fromkeys(call.targets))
        asked = {number: rule.model_dump(mode="json") for number, rule in rules.items()}
        caller = call.caller
        parts = [caller.id, caller.client, call.tool, shown, found, asked, self._config]
        # Keys stay in their order, since a server may read {"A": 1, "a": 2} by whichever comes last.
        binding = hashlib.sha256(json.dumps(parts).encode()).hexdigest()

        def terms(panel: Panel | None) -> dict[str, Any]:
            return {
                "description": _describe(tool, shown, found, rules, panel),
                "approver_groups": tuple(dict.fromkeys(rule.approver_group for rule in rules.values())),
                "bars_requester": not all(rule.requester_may_approve for rule in rules.values()),
                "use_seconds": USE_SECONDS,
            }

        def make(common: dict[str, Any]) -> Request:
            panel, expires = preview(), common["created"] + 60 * min(rule.open_minutes for rule in rules.values())
            own = {"action": "call", "reason": "", "expires": expires, "config": self._config}
            return RuleRequest(**common, **own, **terms(panel), binding=binding, preview=panel)

        def is_same(case: Case) -> bool:
            return getattr(case.request, "binding", None) == binding

        self._heed_the_client(call, is_same)
        case = self._desk.find_or_open(call, is_same, make)
        request = RuleRequest.model_validate_json(case.text)
        call.targets.append(f"request:{request.token}")
        if self._desk.approval_of(call, case) is None:
            raise self._approval_required(call, request)
        # Whoever can write the table could have shown the person something else, or asked someone else.
        if any(getattr(request, name) != value for name, value in terms(request.preview).items()):
            raise ToolError("APPROVAL_INVALID", "The request does not describe this call. Tell the operator.")
        if not self._desk.approvals.close(case, "used"):
            raise already_closed()
        return replace(call, approved_preview=request.preview, was_approved=True)

    def _heed_the_client(self, call: Call, is_same: Callable[[Case], bool]) -> None:
        """A client that was asked to open the link repeats the call with the request's token, and says if it did."""
        if call.rule_state is None:
            return
        case = self._desk.approvals.get(call.rule_state) if call.rule_state.startswith(self._prefix) else None
        if case is None or not is_same(case):
            raise ToolError(
                "APPROVAL_INVALID", "That requestState belongs to another call. Repeat this one without it."
            )
        if call.link_was_declined:
            call.targets.append(f"request:{case.request.token}")
            self._desk.cancel(case)
            raise ToolError("REQUEST_CLOSED", "Your user declined to open the link, so the request was cancelled.")

    def _approval_required(self, call: Call, request: Request) -> ToolError:
        link = self._desk.approvals.link(request.token)
        call.offer_link(link, f"A person must approve this call of {call.tool}. Sign in to decide.", request.token)
        return ToolError(
            "APPROVAL_REQUIRED",
            f"Nothing ran. A person must approve this call at {link} before {timestamp(request.expires)}. Pass the "
            f"link on if you can. Within {USE_SECONDS // 60} minutes of the approval, repeat exactly the same call.",
        )

    def _with_digests(self, tool: Tool[Any], value: Any, paths: list[list[str]]) -> Any:
        """Keyed in KMS, so that whoever reads the table cannot test a guess."""
        if value is None:
            return value
        if [] in paths or isinstance(value, Concealed):
            message = hashlib.sha256(json.dumps(value, default=revealed).encode()).digest()
            return f"(secret, digest {self._keyed(message)})"
        if isinstance(value, list):
            return [self._with_digests(tool, element, paths) for element in value]
        if isinstance(value, dict):
            return {
                name: self._with_digests(tool, inner, [path[1:] for path in paths if tool.goes_by(name, path[0])])
                for name, inner in value.items()
            }
        return value

    def _keyed(self, message: bytes) -> str:
        return base64.urlsafe_b64encode(hmac.digest(self._key, message, "sha256")[:18]).decode()

    @cached_property
    def _key(self) -> bytes:
        made = self._clients.aws("kms").generate_mac(
            KeyId=self._digest_key, MacAlgorithm="HMAC_SHA_256", Message=self._prefix.encode()
        )
        return bytes(made["Mac"])


def _describe(
    tool: Tool[Any], arguments: dict[str, Any], found: tuple[str, ...], rules: Mapping[int, Rule], preview: Panel | None
) -> Description:
    named = tuple(f"rules[{number}]: {rule.description or ', '.join(rule.tools)}" for number, rule in rules.items())
    facts = [Row(label="Tool", texts=(tool.name,), is_code=True), *(Row(label="Rule", texts=(text,)) for text in named)]
    facts += [Row(label="It touches", texts=found, is_code=True)] if found else []
    rows = tuple(_argument(name, value) for name, value in arguments.items())
    return Description(
        title=f"An agent asks to: {tool.title}",
        effect="If you approve, the agent can make this call once, with exactly these arguments.",
        button="Approve",
        is_destructive=tool.destructive,
        facts=tuple(facts),
        panels=(*([preview] if preview else []), Panel(heading="Arguments", rows=rows, is_agents_words=True)),
        targets=found,
    )


def _argument(name: str, value: Any) -> Row:
    if isinstance(value, str) and value and value == value.strip() and not _reads_as_json(value):
        return Row(label=name, texts=(value,), is_code=True, is_block="\n" in value)
    text = json.dumps(value, ensure_ascii=False, indent=2)
    return Row(label=name, texts=(text,), is_code=True, is_block="\n" in text)


def _reads_as_json(text: str) -> bool:
    """Without quotes, such a string would look like the value that it spells."""
    try:
        json.loads(text)
    except ValueError:
        return False
    except RecursionError:
        pass
    return True
