"""Entities and filters. They are typed dicts, so an optional key is absent, never null, and travels on unchanged."""

import json
import re
from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, Required, get_args

from pydantic import AfterValidator, Field, PlainValidator, WithJsonSchema
from pydantic_core import from_json
from typing_extensions import TypedDict

DEEPEST_FILTER = 10
LARGEST_FILTER = 1000
_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d(:[0-5]\d){1,2})", re.ASCII)


def _check_date_time(text: str) -> str:
    if not _DATE_TIME.fullmatch(text):
        raise ValueError("must be a time with a zone, such as 2027-01-02T03:04:05Z")
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("is not a date and time that exists") from None
    return text


def _as_json_text(value: object) -> str:
    """AppSync's AWSJSON travels as a string."""
    try:
        if isinstance(value, dict):
            return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
        if isinstance(value, str):
            from_json(value, allow_inf_nan=False)
            return value
    except ValueError:
        pass
    raise ValueError("must be a JSON object, or a string that holds valid JSON")


# Schemas leave out minLength: it would be repeated some hundred times in every agent's context.
Name = Annotated[str, Field(min_length=1), WithJsonSchema({"type": "string"})]
DateTime = Annotated[str, AfterValidator(_check_date_time), WithJsonSchema({"type": "string", "format": "date-time"})]
JsonText = Annotated[str, PlainValidator(_as_json_text), WithJsonSchema({"type": "string", "description": "JSON"})]
DataSource = Literal[
    "SECRETS_HUB",
    "EXTERNAL_API",
    "CONJUR",
    "KUBERNETES_DISCOVERY_AGENT",
    "SAI",
    "AWS_SCANNER",
    "AZURE_SCANNER",
    "SECRETS_MANAGER_SAAS",
]


class Tag(TypedDict):
    type: Literal["TAG", "ANNOTATION", "LABEL"]
    key: Name
    value: NotRequired[str]


class Workload(TypedDict, total=False):
    originId: Required[Name]
    providerId: Required[Name]
    providerType: Required[Name]
    name: Required[Name]
    type: str
    subType: str
    description: str
    location: str
    tags: list[Tag]
    additionalData: JsonText
    originUpdatedAt: DateTime
    originCreatedAt: DateTime


class AiAgent(Workload, total=False):
    instructions: str
    model: str


class Secret(Workload, total=False):
    validityFrom: DateTime
    validityTo: DateTime
    username: str
    originLastRetrieved: DateTime
    permanence: Literal["DYNAMIC", "STATIC"]
    secretValue: Annotated[str, Field(description="Refused unless the operator allows it")]


class Equals(TypedDict):
    eq: Name


class Contains(TypedDict):
    contains: Name


class FromSource(TypedDict):
    eq: DataSource


class Between(TypedDict, total=False):
    lt: DateTime
    gt: DateTime


def _has_a_bound(between: Between) -> Between:
    if not between:
        raise ValueError("needs lt or gt")
    return between


class _Conditions(TypedDict, total=False):
    id: Equals
    providerId: Equals
    providerType: Equals
    riskId: Equals
    type: Equals
    originId: Contains
    name: Contains
    originUpdatedAt: Annotated[Between, AfterValidator(_has_a_bound)]
    dataSourceType: FromSource


def _operators(filter_name: str) -> Any:
    # A catalogue cannot hold a recursive schema, so nested levels appear as plain objects. They are checked in full.
    nested: Any = Annotated[filter_name, WithJsonSchema({"type": "object"})]
    several = Annotated[list[nested], Field(min_length=1)]
    fields = {"and": several, "or": several, "not": nested}
    return TypedDict(f"{filter_name}Operators", fields, total=False)  # type: ignore[operator]


class Filter(_Conditions, _operators("Filter"), total=False):  # type: ignore[misc]
    pass


class SecretFilter(_Conditions, _operators("SecretFilter"), total=False):  # type: ignore[misc]
    storeName: Contains


AnyFilter = dict[str, Any]


def describe_filter(shape: Any) -> str:
    """In place of a schema, since strict clients can fill in neither a recursive one nor only some of its keys."""

    def keys(condition: Any) -> str:
        return ", ".join(name for name, each in shape.__annotations__.items() if each is condition)

    return (
        f'Keys, which must all hold: {keys(Equals)}: {{"eq":"x"}}; {keys(Contains)}: {{"contains":"x"}}; '
        'originUpdatedAt: {"lt" or "gt":"2027-01-02T03:04:05Z"}; '
        f'dataSourceType: {{"eq":"{"|".join(get_args(DataSource))}"}}; and, or: [filters]; not: a filter'
    )


def members(node: AnyFilter) -> list[AnyFilter]:
    return [*node.get("and", ()), *node.get("or", ()), *([node["not"]] if "not" in node else ())]


def check_size(root: AnyFilter) -> AnyFilter:
    level, count = [root], 0
    for _ in range(DEEPEST_FILTER):
        count += len(level)
        level = [member for node in level for member in members(node)]
    if level or count > LARGEST_FILTER:
        raise ValueError(f"may have at most {DEEPEST_FILTER} levels and {LARGEST_FILTER} parts")
    return root
