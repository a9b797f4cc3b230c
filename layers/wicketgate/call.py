"""What the front hands to a family, and what comes back."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from wicketgate.config.grants import Grant
from wicketgate.config.rules import Rule
from wicketgate.deadline import Deadline
from wicketgate.errors import InsufficientScope, ToolError, not_granted

if TYPE_CHECKING:
    from wicketgate.approvals.requests import Panel

FAMILY_SECONDS = 21
"""The most that a family ever gets, for a call or a job."""
RULE_TOKEN_PREFIX = "ask."  # noqa: S105


@dataclass(frozen=True)
class Caller:
    issuer: str
    """The issuer's name in wicketgate.toml."""
    subject: str
    client: str | None = None
    address: str | None = field(default=None, compare=False)
    """For people to read, if the token has one. It decides nothing."""

    @classmethod
    def of(cls, caller_id: str) -> "Caller":
        issuer, _, subject = caller_id.partition(":")
        return cls(issuer, subject)

    @property
    def id(self) -> str:
        """Who this is in ownership, limits and the log. Issuer names hold no colon, so it is unambiguous."""
        return f"{self.issuer}:{self.subject}"


@dataclass(frozen=True)
class Rights:
    """The two things that must both allow a call."""

    grants: tuple[Grant, ...]
    """The grants that match the caller."""
    token_scopes: frozenset[str]

    @property
    def scopes(self) -> frozenset[str]:
        return self.token_scopes.intersection(scope for grant in self.grants for scope in grant.scopes)

    def require(self, *any_of: str) -> list[Grant]:
        """The grants that give one of these scopes. Resources must be looked for in these grants alone."""
        granted = [scope for scope in any_of if any(scope in grant.scopes for grant in self.grants)]
        if not granted:
            raise not_granted(any_of)
        usable = self.token_scopes.intersection(granted)
        if not usable:
            raise InsufficientScope(granted[0])
        return [grant for grant in self.grants if usable.intersection(grant.scopes)]


class Notes(TypedDict, total=False):
    """What else a tool may add to the call's audit record."""

    reason: str
    approver: str
    rules: list[int]


class Link(TypedDict):
    url: str
    message: str
    state: str


@dataclass
class Attempt:
    """How far one run of a changing tool has got. Tools use it through the methods of `Call`."""

    key_digest: str | None = None
    record_sending: Callable[[], None] | None = None
    sends: int = 0
    store_result: bool = True
    waited_for_key: bool = False
    link: Link | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]
    caller: Caller
    rights: Rights
    deadline: Deadline
    correlation_id: str
    request_state: str | None = None
    """What a client hands back when it repeats a call after `offer_link`. It is as untrusted as an argument."""
    link_was_declined: bool = False
    rules: Mapping[int, Rule] = field(default_factory=dict)
    """Those that cover this caller and this tool, by their places in the config."""
    last_resumed: float = 0
    """When a suspension that covered the caller last ended. No approval from before then can be used."""
    rule_state: str | None = None
    """What a client hands back after a rule's link. It is kept out of `request_state`, which is the tool's own."""
    was_approved: bool = False
    """A rule's approval has been used up on this call."""
    approved_preview: "Panel | None" = None
    """What the tool's `preview` showed the person who approved this call. The tool must do no more than that."""
    targets: list[str] = field(default_factory=list)
    """What the call touched, as `kind:name`. A tool appends to it as it goes, so failures name their targets too."""
    notes: Notes = field(default_factory=Notes)
    attempt: Attempt = field(default_factory=Attempt, compare=False, repr=False)

    @property
    def key_digest(self) -> str | None:
        """64 hex digits that stand for the idempotency key and its scope, from which a tool can derive a stable ID."""
        return self.attempt.key_digest

    def about_to_send(self) -> None:
        """Comes just before each effect that must not be repeated. If it raises, do not send; let the error pass."""
        with self.attempt.lock:
            if not self.attempt.sends:
                if self.attempt.record_sending and self.deadline.remaining:
                    self.attempt.record_sending()
                if not self.deadline.remaining:
                    # The agent may already have looked, found no change, and acted on that.
                    raise ToolError("UNAVAILABLE", "The call ran out of time, and nothing was sent. Try again.")
            self.attempt.sends += 1

    def was_not_sent(self) -> None:
        """Takes back one `about_to_send` whose effect surely did not happen, as when the connection was refused."""
        with self.attempt.lock:
            if not self.attempt.sends:
                raise RuntimeError("was_not_sent must follow about_to_send")
            self.attempt.sends -= 1

    def do_not_store(self) -> None:
        """Keeps this result out of the idempotency table. The key is freed or, after a send, holds a receipt."""
        self.attempt.store_result = False

    def offer_link(self, url: str, message: str, state: str) -> None:
        """A client that can open links is asked to, in place of this result, and then repeats the call with `state`."""
        # After a rule's approval the repeat would need another, whose state would take the place of this one.
        if not self.was_approved:
            self.attempt.link = {"url": url, "message": message, "state": state}

    def to_event(self) -> dict[str, Any]:
        return {
            "tool": self.tool,
            "arguments": self.arguments,
            "caller": vars(self.caller),
            "grants": [grant.model_dump(mode="json") for grant in self.rights.grants],
            "tokenScopes": sorted(self.rights.token_scopes),
            "deadline": self.deadline.epoch,
            "correlationId": self.correlation_id,
            "requestState": self.request_state or self.rule_state,
            "linkWasDeclined": self.link_was_declined,
            "rules": {str(number): rule.model_dump(mode="json") for number, rule in self.rules.items()},
            "lastResumed": self.last_resumed,
        }

    @classmethod
    def from_event(cls, event: dict[str, Any]) -> "Call":
        state = event.get("requestState")
        is_of_a_rule = (state or "").startswith(RULE_TOKEN_PREFIX)
        return cls(
            tool=event["tool"],
            arguments=event["arguments"],
            caller=Caller(**event["caller"]),
            rights=Rights(tuple(map(Grant.model_validate, event["grants"])), frozenset(event["tokenScopes"])),
            deadline=Deadline(event["deadline"]).within(FAMILY_SECONDS),
            correlation_id=event["correlationId"],
            request_state=None if is_of_a_rule else state,
            rule_state=state if is_of_a_rule else None,
            link_was_declined=event.get("linkWasDeclined", False),
            rules={int(number): Rule.model_validate(rule) for number, rule in event.get("rules", {}).items()},
            last_resumed=event.get("lastResumed", 0),
        )


class Failure(TypedDict):
    code: str
    message: str
    scope: NotRequired[str]
    """The scope that a new token would need."""


class Reply(TypedDict, total=False):
    """Holds `result` or `error`."""

    result: str
    """Compact JSON, which becomes the text block as it is."""
    is_mcp_result: bool
    """`result` holds MCP's `content` and any `structuredContent` instead."""
    error: Failure
    targets: list[str]
    notes: Notes
    link: Link
    replayed: bool
    """The answer is an earlier call's, and nothing ran."""


def as_failure(error: ToolError) -> Failure:
    failure: Failure = {"code": error.code, "message": error.message}
    if isinstance(error, InsufficientScope):
        failure["scope"] = error.scope
    return failure
