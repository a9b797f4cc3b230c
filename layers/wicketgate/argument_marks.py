"""What an argument's type cannot tell the front. Each mark is a keyword in the schema, which no client is shown."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import GetJsonSchemaHandler
from pydantic_core import CoreSchema

ValueT = TypeVar("ValueT")

BLANK_IS_ABSENT = "x-blank-is-absent"
LISTED_AS_TEXT = "x-listed-as-text"
FURTHER_SCOPES = "x-further-scopes"
MARKS = (BLANK_IS_ABSENT, LISTED_AS_TEXT, FURTHER_SCOPES)

PLACEHOLDER = "noArguments"
"""Listed for a tool that takes nothing, and dropped on arrival. OpenAI's SDK takes an empty object only with
`additionalProperties: false`, on which Google's crashes.
"""


@dataclass(frozen=True)
class _Mark:
    keyword: str
    value: bool | tuple[str, ...] = True

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(schema) | {self.keyword: self.value}


Blankable = Annotated[ValueT, _Mark(BLANK_IS_ABSENT)]
"""An optional argument for which "" is read as left out. Not for one whose absence lifts a guard."""

AS_TEXT = _Mark(LISTED_AS_TEXT)
"""Annotates an object that clients are told to send as JSON text. Its description must then give its form."""


def may_need(*scopes: str) -> object:
    """Annotates an argument with which a call can need more scopes, so that one challenge asks for them all."""
    return _Mark(FURTHER_SCOPES, scopes)
