"""How a tool is declared. The catalogue, authorisation and the reference page all follow from the declaration."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, to_json

from wicketgate.argument_values import values_of
from wicketgate.call import Call, Reply
from wicketgate.errors import ToolError, describe_problem, suggest

if TYPE_CHECKING:
    from wicketgate.approvals.requests import Panel

ServiceT = TypeVar("ServiceT")
ItemT = TypeVar("ItemT")

RESULT_BYTES = 100_000
"""The budget for the part of a result that grows, such as a page of rows."""
KEY_ARGUMENT = "idempotencyKey"
KEY_DESCRIPTION = "A new UUID for each change; reuse it to retry safely."
LONGEST_KEY = 128
_PROBLEMS_SHOWN = 10


class Arguments(BaseModel):
    """The base of argument models: camelCase on the wire, nothing coerced, nothing unknown."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True, alias_generator=to_camel)


ADDED_LATER = object()
"""Annotates an argument that a changing tool gains. At its default it is no part of what an idempotency key is bound
to, so a retry still matches a call that was made before the upgrade.
"""


@dataclass(frozen=True)
class Tool(Generic[ServiceT]):
    name: str
    title: str
    description: str
    scopes: tuple[str, ...]
    """Any one of these admits the call."""
    arguments: type[Arguments]
    result: Any
    """A TypedDict or a model."""
    run: Callable[..., Any]
    """Takes the service, the call and the arguments. A fourth parameter gets what `authorise` returned."""
    _: KW_ONLY
    read_only: bool
    """If false, the call's intent is recorded first, and the tool takes `idempotencyKey`. One that is unsafe to repeat
    must use `Call.about_to_send`.
    """
    destructive: bool = False
    idempotent: bool = False
    open_world: bool = False
    authorise: Callable[[ServiceT, Call, Any], object] | None = None
    """Raises unless the caller may touch the resource. It runs once for every call, also for one that is replayed."""
    preview: "Callable[..., Panel | None] | None" = None
    """Takes what `run` takes, changes nothing, and tells an approver what the call would do. It may refuse the call."""
    secret_arguments: tuple[str, ...] = ()
    """Dotted names. A request for approval holds only a keyed digest of these, and of any `SecretStr`."""
    alias_of: str | None = None
    """A rule on either name covers both."""
    requires_key: bool = False
    key_scope: Callable[[Any], str] | None = None
    """Picks from the arguments what a key belongs to, besides the caller and the tool."""

    def __post_init__(self) -> None:
        # Clients add a prefix and then allow 64 characters; Claude Code cuts descriptions at 2 KB.
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", self.name) or not 0 < len(self.description.encode()) < 2000:
            raise ValueError(f"{self.name}: a tool needs a short lower-case name and a description under 2,000 bytes")
        if not self.read_only:
            object.__setattr__(self, "arguments", _with_key(self.arguments, required=self.requires_key))
        elif self.requires_key or self.key_scope:
            raise ValueError(f"{self.name}: only a tool with read_only=False takes an idempotency key")

    @cached_property
    def result_adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.result)

    def secret_paths(self) -> tuple[str, ...]:
        return self.secret_arguments

    def goes_by(self, name: str, listed: str) -> bool:
        """In `as_json`, the members of a TypedDict or a dataclass have their Python names."""
        # An agent may have chosen the name, and converting a long one takes quadratic time.
        return name == listed or (len(name) <= 2 * len(listed) and to_camel(name) == listed)

    def input_schema(self) -> dict[str, Any]:
        return self.arguments.model_json_schema()

    def output_schema(self) -> dict[str, Any] | None:
        return self.result_adapter.json_schema(mode="serialization")

    def as_json(self, arguments: Any) -> dict[str, Any]:
        """What `parse` gave, as rules and approvers see it."""
        return values_of(arguments, by_alias=True, without={KEY_ARGUMENT})

    def keyed_payload(self, arguments: Any) -> dict[str, Any]:
        """As parsed, so that a retry may spell a time in another zone, or spell out a default."""
        later = ((name, field) for name, field in self.arguments.model_fields.items() if ADDED_LATER in field.metadata)
        unused = {name for name, field in later if getattr(arguments, name) == field.default}
        return values_of(arguments, by_alias=False, without={KEY_ARGUMENT, *unused})

    def parse(self, call: Call) -> Any:
        try:
            # By way of JSON, because strict mode then takes lists for tuples and text for dates and enums.
            return self.arguments.model_validate_json(to_json(call.arguments))
        except ValidationError as error:
            problems = error.errors(include_url=False, include_input=False)
            raise invalid_arguments(map(self._describe, problems), len(problems)) from None

    def _describe(self, problem: ErrorDetails) -> str:
        if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
            names = (field.alias or name for name, field in self.arguments.model_fields.items())
            return describe_problem(problem) + suggest(str(problem["loc"][0]), names)
        return describe_problem(problem)

    def render(self, result: Any) -> Reply:
        """Checks a result against the output schema here, where a mismatch is ours to report, and makes its text."""
        adapter = self.result_adapter
        return {"result": adapter.dump_json(adapter.validate_python(result), by_alias=True).decode()}


def invalid_arguments(problems: Iterable[str], count: int) -> ToolError:
    listed = "; ".join(islice(problems, _PROBLEMS_SHOWN))
    more = f"; and {count - _PROBLEMS_SHOWN} more" if count > _PROBLEMS_SHOWN else ""
    return ToolError("INVALID_ARGUMENT", f"{listed}{more}. Correct the arguments and call again.")


def _with_key(arguments: type[Arguments], *, required: bool) -> type[Arguments]:
    key = Field(
        ... if required else None,
        alias=KEY_ARGUMENT,
        min_length=1,
        max_length=LONGEST_KEY,
        description=KEY_DESCRIPTION,
        # A tool that dumps its arguments for an upstream must not send the key along.
        exclude=True,
        repr=False,
    )
    fields: dict[str, Any] = {KEY_ARGUMENT: (str if required else str | None, key)}
    return create_model(arguments.__name__, __base__=arguments, **fields)


def tool(
    name: str, title: str, *scopes: str, read_only: bool, **behaviour: Any
) -> Callable[[Callable[..., Any]], Tool[Any]]:
    """Declares `def run(service, call, arguments: Model) -> Result`, whose docstring is what agents read."""

    def declare(run: Callable[..., Any]) -> Tool[Any]:
        hints = inspect.get_annotations(run, eval_str=True)
        description = " ".join((run.__doc__ or "").split())
        return Tool(
            name, title, description, scopes, hints["arguments"], hints["return"], run, read_only=read_only, **behaviour
        )

    return declare


def longest_prefix_within(items: Iterable[ItemT], budget: int = RESULT_BYTES) -> list[ItemT]:
    """As many leading items as fit the budget as JSON. That is none if the first alone is too large."""
    kept: list[ItemT] = []
    for item in items:
        budget -= len(to_json(item)) + 1
        if budget < 0:
            break
        kept.append(item)
    return kept
