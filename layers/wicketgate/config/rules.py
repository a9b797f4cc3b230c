"""Rules narrow what grants allow: they deny a call, or have a person decide."""

from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from wicketgate.config.agents import AGENT
from wicketgate.config.base import NamePattern, Prose, Section, Text, declared, name_matches
from wicketgate.config.issuers import declared_issuers
from wicketgate.errors import shorten, suggest

LONGEST_OPEN_MINUTES = 24 * 60
Scalar = StrictBool | StrictInt | StrictFloat | StrictStr
_ONLY_FOR_ASKING = {"approver_group": None, "open_minutes": 60, "requester_may_approve": True}


class Rule(Section):
    """Denies calls to some tools, or has a person approve each. It covers every caller, unless it selects some."""

    tools: tuple[NamePattern, ...] = Field(min_length=1, description="Tools' names. A closing `*` matches a prefix.")
    action: Literal["ask", "deny"] = Field(description="Deny wins if both apply.")
    unless: dict[str, Annotated[tuple[Scalar, ...], Field(min_length=1)]] = Field(
        default_factory=dict,
        description="The rule does not apply if every one of these arguments has one of its listed values.",
    )
    description: Prose | None = Field(None, description="Why the rule exists. Agents and approvers read it.")
    approver_group: Text | None = Field(None, description="Who decides. Default: the console's approvers.")
    open_minutes: int = Field(60, ge=1, le=LONGEST_OPEN_MINUTES, description="How long a request waits for a person.")
    requester_may_approve: bool = Field(True, description="Turn off to bar the person whose agent asks from approving.")
    agent: Text | None = Field(None, description="Only this agent, a name under `[agents]`.")
    issuer: Text | None = Field(None, description="Only callers of this issuer. Default: any.")
    subject: Text | None = Field(None, description="Only callers with this subject claim.")
    group: Text | None = Field(None, description="Only callers whose token lists this group.")
    client: Text | None = Field(None, description="Only callers who use this OAuth client.")

    @field_validator("unless", mode="before")
    @classmethod
    def _joins_dotted_names(cls, unless: Any) -> Any:
        """TOML reads `a.b = [1]` as a table inside a table."""
        if not isinstance(unless, Mapping):
            return unless
        pairs = list(_flattened(unless, ""))
        if len(dict(pairs)) < len(pairs):
            raise ValueError("an argument is named twice")
        return dict(pairs)

    @field_validator("agent", "issuer")
    @classmethod
    def _names_what_is_declared(cls, name: str | None, info: ValidationInfo) -> str | None:
        known = declared(info, "agents") if info.field_name == "agent" else declared_issuers(info)
        if name and known is not None and name not in known:
            raise ValueError(f"there is no {info.field_name} {shorten(name)}{suggest(name, known)}")
        return name

    @model_validator(mode="after")
    def _has_only_settings_that_count(self) -> Self:
        if self.agent and (self.issuer or self.subject or self.group or self.client):
            raise ValueError("give agent alone, without issuer, subject, group or client")
        idle = [name for name, default in _ONLY_FOR_ASKING.items() if getattr(self, name) != default]
        if self.action == "deny" and idle:
            raise ValueError(f'{idle[0]} has no effect unless action is "ask"')
        return self

    def covers_tool(self, names: Collection[str]) -> bool:
        """`names` holds a tool's name and those of its aliases."""
        return any(name_matches(pattern, name) for pattern in self.tools for name in names)

    def covers_caller(self, issuer: str, subject: str, client: str | None, groups: Collection[str]) -> bool:
        if self.agent:
            return (issuer, subject) == (AGENT, self.agent)
        return (
            self.issuer in (None, issuer)
            and self.subject in (None, subject)
            and self.client in (None, client)
            and (self.group is None or self.group in groups)
        )

    def applies_to(self, arguments: Mapping[str, Any]) -> bool:
        """`arguments` is what the tool parsed, as JSON, defaults included."""
        return not self.unless or not all(
            _passes(arguments, name.split("."), allowed) for name, allowed in self.unless.items()
        )


def _flattened(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, Mapping) and value:
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _passes(value: Any, path: list[str], allowed: tuple[Scalar, ...]) -> bool:
    if isinstance(value, list):
        return bool(value) and all(_passes(element, path, allowed) for element in value)
    if path:
        return isinstance(value, Mapping) and _passes(value.get(path[0]), path[1:], allowed)
    # In Python, True equals 1.
    return any(value == each and isinstance(value, bool) == isinstance(each, bool) for each in allowed)
