"""Checks an agent's arguments against a pinned schema, in time that grows only with their size."""

import json
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from pydantic_core import SchemaError, SchemaValidator, core_schema

from wicketgate.errors import ToolError, shorten
from wicketgate.tools import invalid_arguments

_PROBLEMS_SOUGHT = 10


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> SchemaValidator | None:
    """Python's own engine can take exponential time. This one lacks look-around, so such a pattern is the server's."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except SchemaError:
        return None


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and (matcher := _matcher(pattern)) and not matcher.isinstance_python(value):
        yield ValidationError("")


def _unique_items(validator: Any, wanted: bool, value: Any, schema: Any) -> Iterator[ValidationError]:
    """The library compares every pair."""
    if wanted and isinstance(value, list) and len({json.dumps(each, sort_keys=True) for each in value}) < len(value):
        yield ValidationError("")


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator[ValidationError]:
    """In binary, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("")


_Validator = validators.extend(
    Draft202012Validator, {"pattern": _pattern, "uniqueItems": _unique_items, "multipleOf": _multiple_of}
)


def check_arguments(arguments: dict[str, Any], schema: dict[str, Any]) -> None:
    try:
        json.dumps(arguments, allow_nan=False)
    except ValueError:
        raise ToolError("INVALID_ARGUMENT", "A number is not finite, or too large for JSON.") from None
    if problems := list(islice(_Validator(schema).iter_errors(arguments), _PROBLEMS_SOUGHT)):
        raise invalid_arguments(map(_described, problems), len(problems))


def _described(problem: ValidationError) -> str:
    """The library's own message quotes the value, which may be a secret."""
    path = ".".join(shorten(str(step), 40) for step in problem.absolute_path) or "the arguments"
    if problem.validator in ("required", "dependentRequired", "additionalProperties", "unevaluatedProperties"):
        return f"{path}: {shorten(problem.message, 200)}"
    return f"{path}: must fit {problem.validator} {shorten(json.dumps(problem.validator_value), 200)}"


def invalid_place(schema: dict[str, Any]) -> str | None:
    """Where it is not JSON Schema, if anywhere."""
    problem = next(_Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema), None)
    return shorten(problem.json_path) if problem else None
