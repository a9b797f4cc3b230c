from typing import Annotated, Any

from pydantic import AliasChoices, Field, PlainSerializer, SecretStr
from typing_extensions import TypedDict

from wicketgate.tools import Arguments, tool


class Dial(Arguments):
    code: SecretStr


class Login(TypedDict):
    k8s_token: str


class OpenArguments(Arguments):
    password: SecretStr | None = None
    dials: tuple[Dial, ...] = ()
    excluded: str = Field("", exclude=True)
    clipped: Annotated[str, PlainSerializer(lambda text: text[:1])] = ""
    api_key: str = ""
    login: Login | None = None
    pin: str = Field("", validation_alias=AliasChoices("pinCode", "code"))
    body: dict[str, Any] | None = None


class Opened(TypedDict):
    keys: list[str]


@tool("safe_open", "Open", "entra:read", read_only=False, secret_arguments=("apiKey", "login.k8SToken", "pinCode"))
def open_safe(service, call, arguments: OpenArguments) -> Opened:
    """Returns the keys of the body, in order."""
    return {"keys": list(arguments.body or ())}


TOOLS = (open_safe,)
