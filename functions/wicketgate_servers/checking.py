"""Checks an agent's arguments against a pinned schema, in time that grows only with their size."""

import json
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from pydantic_core import SchemaError, SchemaValidator, core_schema

from wicketgate.errors import ToolError, shorten
from wicketgate.tools import invalid_arguments

_PROBLEMS_SOUGHT = 10
_MOST_UNEVALUATED = 1000
_TOO_MANY = f"has more than {_MOST_UNEVALUATED:,} members"
# Servers differ on whether \w takes letters outside ASCII, and all of Unicode's would make the matcher too large.
_WORD_CHARACTER = r"[0-9A-Za-z_[^\x00-\x7F]]"


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> SchemaValidator | None:
    """Python's own engine can take exponential time. This one cannot read some, such as look-around."""
    compact = re.sub(r"(-?)\\w(-?)|\\.", _compacted, pattern)
    try:
        return SchemaValidator(core_schema.str_schema(pattern=compact, regex_engine="rust-regex"))
    except SchemaError:
        return None


def _compacted(escape: re.Match[str]) -> str:
    """A dash beside \\w is no range."""
    return escape[0] if escape[1] is None else re.escape(escape[1]) + _WORD_CHARACTER + re.escape(escape[2])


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


def _any_of(validator: Any, options: list[Any], value: Any, schema: Any) -> Iterator[ValidationError]:
    """The library keeps every error of every option."""
    if not any(validator.evolve(schema=option).is_valid(value) for option in options):
        yield ValidationError("")


def _one_of(validator: Any, options: list[Any], value: Any, schema: Any) -> Iterator[ValidationError]:
    if sum(validator.evolve(schema=option).is_valid(value) for option in options) != 1:
        yield ValidationError("")


def _bounded(keyword: str) -> Callable[..., Iterator[ValidationError]]:
    """For a keyword on which the library's time grows with the square of the members."""

    def check(validator: Any, member: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, dict if keyword.endswith("Properties") else list) and len(value) > _MOST_UNEVALUATED:
            yield ValidationError(_TOO_MANY)
        else:
            yield from Draft202012Validator.VALIDATORS[keyword](validator, member, value, schema)

    return check


_Validator = validators.extend(
    Draft202012Validator,
    {
        "anyOf": _any_of,
        "multipleOf": _multiple_of,
        "oneOf": _one_of,
        "pattern": _pattern,
        "unevaluatedItems": _bounded("unevaluatedItems"),
        "unevaluatedProperties": _bounded("unevaluatedProperties"),
        "uniqueItems": _unique_items,
    },
)


def unchecked_patterns(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(pattern := node.get("pattern"), str) and _matcher(pattern) is None:
        yield pattern
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from unchecked_patterns(inner)


def check_arguments(arguments: dict[str, Any], schema: dict[str, Any]) -> None:
    try:
        json.dumps(arguments, allow_nan=False)
    except ValueError:
        raise ToolError("INVALID_ARGUMENT", "A number is not finite, or too large for JSON.") from None
    if problems := list(islice(_Validator(schema).iter_errors(arguments), _PROBLEMS_SOUGHT)):
        raise invalid_arguments(map(_described, problems), len(problems))


def refuse_namesakes(value: Any, path: list[str]) -> None:
    """A server that ignores case could take such a member in place of the one that a rule has looked at."""
    if path and isinstance(value, list):
        for element in value:
            refuse_namesakes(element, path)
    elif path and isinstance(value, dict):
        if any(name != path[0] and name.casefold() == path[0].casefold() for name in value):
            raise ToolError("INVALID_ARGUMENT", f"A name differs from {path[0]} only in case.")
        refuse_namesakes(value.get(path[0]), path[1:])


def _described(problem: ValidationError) -> str:
    """The library's own message quotes the value, which may be a secret."""
    path = ".".join(shorten(str(step), 40) for step in problem.absolute_path) or "the arguments"
    quotes_only_names = ("required", "dependentRequired", "additionalProperties", "unevaluatedProperties")
    if problem.validator in quotes_only_names or problem.message == _TOO_MANY:
        return f"{path}: {shorten(problem.message, 200)}"
    return f"{path}: must fit {problem.validator} {shorten(json.dumps(problem.validator_value), 200)}"


def invalid_place(schema: dict[str, Any]) -> str | None:
    """Where it is not JSON Schema, if anywhere."""
    problem = next(_Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema), None)
    return shorten(problem.json_path) if problem else None
