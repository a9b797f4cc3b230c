from dataclasses import replace
from typing import Any

from typing_extensions import TypedDict

from wicketgate.tools import Arguments, tool


class Point(Arguments):
    x: int
    label: str | None = None


class EchoArguments(Arguments):
    text: str = ""
    count: int = 0
    point: Point | None = None
    points: list[Point] | None = None
    anything: dict[str, Any] | None = None


class Echo(TypedDict):
    arguments: dict[str, Any]
    caller: str
    client: str | None


@tool("probe_echo", "Echo", "entra:read", read_only=True)
def echo(service, call, arguments: EchoArguments) -> Echo:
    """Returns what it was given."""
    return {
        "arguments": arguments.model_dump(exclude_unset=True),
        "caller": call.caller.id,
        "client": call.caller.client,
    }


@tool("probe_crash", "Crash", "entra:read", read_only=True)
def crash(service, call, arguments: EchoArguments) -> Echo:
    """Raises an exception that quotes its input, or returns a result of the wrong shape."""
    if arguments.text:
        raise KeyError(arguments.text)
    return {"caller": 7}


# The conformance suite calls tools of these names to see what else a reply carries. It cannot check that on the
# protocol error which the specification prescribes for an unknown tool.
DIAGNOSTICS = [replace(echo, name=name) for name in ("test_streaming_elicitation", "test_logging_tool")]

TOOLS = (echo, crash, *DIAGNOSTICS)
