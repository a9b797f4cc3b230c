"""Undoes what MCP clients are known to do to arguments, so that families can be strict.

A schema here is a catalogue entry's `arguments`, in which a value has at most one form for each type.
"""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from pydantic_core import from_json

from wicketgate.argument_marks import BLANK_IS_ABSENT, FURTHER_SCOPES, PLACEHOLDER
from wicketgate.errors import ToolError
from wicketgate.tools import KEY_ARGUMENT

Schema = Mapping[str, Any]

DEEPEST_NESTING = 64
# A family's validation keeps a kilobyte for each mistake, and 4 MiB have room for millions.
MOST_VALUES = 150_000
_CONTAINERS = {"object": (dict,), "array": (list,)}
_SCALARS = {"integer": (int, float), "number": (int, float), "boolean": (bool,)}


def normalise(arguments: dict[str, Any], schema: Schema, *, read_only: bool) -> dict[str, Any]:
    """Only whole arguments are dropped, or read as numbers and booleans. To drop part of a filter would widen it."""
    fields = schema.get("properties", {})
    optional = fields.keys() - schema.get("required", ())
    given = {
        name: _from_text(value, _forms(fields.get(name)), _SCALARS)
        for name, value in arguments.items()
        if not (name in optional and _says_nothing(name, value, fields[name], read_only))
        and not (name == PLACEHOLDER and not fields)
    }
    return dict(_normalise(given, schema, 0, count()))


def further_scopes(arguments: dict[str, Any], schema: Schema) -> set[str]:
    """What a call with these arguments may need besides its tool's scope."""
    fields = schema.get("properties", {}).items()
    used = (field for name, field in fields if arguments.get(name) not in (None, "", False, "false"))
    return {scope for field in used for scope in field.get(FURTHER_SCOPES, ())}


def _says_nothing(name: str, value: Any, field: Schema, read_only: bool) -> bool:
    forms = _forms(field)
    if value is None:
        return bool(forms) and "null" not in forms
    if value != "":
        return False
    # In a change, a default can do more than was meant, as that of a dry run does. So there the tool must allow it.
    return BLANK_IS_ABSENT in field or name == KEY_ARGUMENT or (read_only and bool(forms) and _refuses_blank(forms))


def _refuses_blank(forms: Mapping[str, Schema]) -> bool:
    text = forms.get("string")
    if text is None or text.get("minLength") or text.get("format") == "date-time" or "" not in text.get("enum", [""]):
        return True
    try:
        return not re.search(text.get("pattern", ""), "")
    except re.error:
        return False


def _forms(schema: Any) -> dict[str, Schema]:
    """By type. It is empty if any value will do."""
    options = schema.get("anyOf", [schema]) if isinstance(schema, Mapping) else ()
    return {option["type"]: option for option in options if "type" in option}


def _normalise(value: Any, schema: Any, depth: int, seen: Iterator[int]) -> Any:
    if next(seen) > MOST_VALUES:
        message = f"The arguments hold more than {MOST_VALUES:,} values. Send them in several calls."
        raise ToolError("INVALID_ARGUMENT", message)
    if depth > DEEPEST_NESTING:
        raise ToolError("INVALID_ARGUMENT", f"The arguments are nested more than {DEEPEST_NESTING} levels deep.")
    forms = _forms(schema)
    value = _from_text(value, forms, _CONTAINERS)
    if isinstance(value, dict):
        form = forms.get("object", {})
        known, other = form.get("properties", {}), form.get("additionalProperties")
        return {name: _normalise(item, known.get(name, other), depth + 1, seen) for name, item in value.items()}
    if isinstance(value, list):
        return [_normalise(item, forms.get("array", {}).get("items"), depth + 1, seen) for item in value]
    if isinstance(value, float) and "integer" in forms and "number" not in forms and value.is_integer():
        return int(value)
    return value


def _from_text(value: Any, forms: Mapping[str, Schema], kinds: Mapping[str, tuple[type, ...]]) -> Any:
    """Where text is a value in its own right, it stays text."""
    if not isinstance(value, str) or "string" in forms:
        return value
    wanted = [each for kind in forms for each in kinds.get(kind, ())]
    return decode(value, *wanted) if wanted else value


def decode(text: str, *wanted: type) -> Any:
    """Text that is not JSON of a wanted kind is left as it is, to be refused by name later."""
    try:
        decoded = from_json(text, allow_inf_nan=False)
    except ValueError:
        return text
    overflowed = isinstance(decoded, float) and math.isinf(decoded)
    return decoded if type(decoded) in wanted and not overflowed else text
