"""Parsed arguments as JSON, read from their attributes.

A model's own dump will not do. It masks secrets, leaves out excluded fields and runs serializers, so two calls that a
tool tells apart could share an approval or an idempotency key.
"""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import AliasChoices, BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python


@dataclasses.dataclass(frozen=True)
class Concealed:
    """A value of a secret type. No JSON encoder takes it unasked, and it equals no value that a rule lists."""

    value: Any = dataclasses.field(repr=False)


def revealed(concealed: Concealed) -> Any:
    """The `default` of a JSON encoder whose text goes only into a digest."""
    return concealed.value


def values_of(model: BaseModel, *, by_alias: bool, without: Collection[str] = ()) -> dict[str, Any]:
    fields = type(model).model_fields
    named = {}
    for name, value in model:
        if name not in without:
            alias = _listed_name(fields[name]) if by_alias and name in fields else None
            named[alias or name] = _plain(value, by_alias)
    return named


def _listed_name(field: FieldInfo) -> str | None:
    alias = field.validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return next((choice for choice in choices if isinstance(choice, str)), None)


def _plain(value: Any, by_alias: bool) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    match value:
        case Secret() | SecretStr() | SecretBytes():
            return Concealed(_plain(value.get_secret_value(), by_alias))
        case RootModel():
            return _plain(value.root, by_alias)
        case BaseModel():
            return values_of(value, by_alias=by_alias)
        case Mapping():
            return {str(_plain(key, by_alias)): _plain(inner, by_alias) for key, inner in value.items()}
        case list() | tuple():
            return [_plain(element, by_alias) for element in value]
        case set() | frozenset():
            # A set's own order differs between processes.
            return sorted((_plain(element, by_alias) for element in value), key=repr)
        case bytes():
            return repr(value)
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name), by_alias) for field in dataclasses.fields(value)}
    return to_jsonable_python(value, fallback=vars)
