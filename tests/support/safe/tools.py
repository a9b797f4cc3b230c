from typing import Annotated, Any

from pydantic import Field, PlainSerializer, SecretStr
from typing_extensions import TypedDict

from wicketgate.tools import Arguments, tool


class Dial(Arguments):
    code: SecretStr


class OpenArguments(Arguments):
    password: SecretStr | None = None
    dials: tuple[Dial, ...] = ()
    excluded: str = Field("", exclude=True)
    clipped: Annotated[str, PlainSerializer(lambda text: text[:1])] = ""
    api_key: str = ""
    body: dict[str, Any] | None = None


class Opened(TypedDict):
    keys: list[str]


@tool("safe_open", "Open", "entra:read", read_only=False, secret_arguments=("apiKey",))
def open_safe(service, call, arguments: OpenArguments) -> Opened:
    """Returns the keys of the body, in order."""
    return {"keys": list(arguments.body or ())}


TOOLS = (open_safe,)
