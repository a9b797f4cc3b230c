"""The tools that the config lists, exactly as the lock file has them. A server cannot add one, or reword one."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from wicketgate.call import Call, Reply
from wicketgate.config.base import name_matches
from wicketgate.errors import OperatorError, ToolError, shorten, suggest
from wicketgate.tools import KEY_ARGUMENT, KEY_DESCRIPTION, LONGEST_KEY, Arguments, Tool
from wicketgate_servers import schemas
from wicketgate_servers.checking import check_arguments, invalid_place, refuse_namesakes
from wicketgate_servers.config import LOCK_FILE, LONGEST_DESCRIPTION, Override, UpstreamServer
from wicketgate_servers.lock import Definition, Lock

if TYPE_CHECKING:
    from wicketgate_servers.service import Service

TOOLS: tuple[Tool[Any], ...] = ()
"""The family has none of its own."""

# Clients allow 64 characters, and Claude Code puts mcp__wicketgate__ before them.
LONGEST_NAME = 47
_KEY_SCHEMA = {"type": "string", "minLength": 1, "maxLength": LONGEST_KEY, "description": KEY_DESCRIPTION}


@dataclass(frozen=True, kw_only=True)
class PinnedTool(Tool["Service"]):
    server: str
    protocol: str
    definition: Definition

    def __post_init__(self) -> None:
        """`check_tools` does the checking, before a deploy, so that a cold start need not read every schema."""

    @cached_property
    def _schema(self) -> schemas.Schema:
        return dict(schemas.closed(schemas.self_contained(self.definition.get("inputSchema"))))

    def secret_paths(self) -> tuple[str, ...]:
        return tuple(schemas.secret_paths(self._schema))

    def goes_by(self, name: str, listed: str) -> bool:
        return name == listed

    def input_schema(self) -> dict[str, Any]:
        key = {} if self.read_only else {KEY_ARGUMENT: _KEY_SCHEMA}
        return self._schema | {"properties": key | self._schema["properties"]}

    def output_schema(self) -> None:
        """None is listed, because a client would hold a result against it that has since been masked or cut."""

    def parse(self, call: Call) -> dict[str, Any]:
        arguments = call.arguments
        # A rule goes by the pinned default. The server is sent it, in case its own has changed since.
        for name in (name for rule in call.rules.values() for name in rule.unless):
            refuse_namesakes(arguments, name.split("."))
            arguments = schemas.with_default(arguments, self._schema, name.split("."))
        check_arguments(arguments, self.input_schema())
        key = arguments.get(KEY_ARGUMENT)
        if not self.read_only and key is not None and not (isinstance(key, str) and 0 < len(key) <= LONGEST_KEY):
            raise ToolError("INVALID_ARGUMENT", f"{KEY_ARGUMENT} must be text of 1 to {LONGEST_KEY} characters.")
        # Our key stays here, unless the server has an argument of that name itself.
        is_ours = KEY_ARGUMENT not in self._schema["properties"]
        return {name: value for name, value in arguments.items() if not (is_ours and name == KEY_ARGUMENT)}

    def as_json(self, arguments: Any) -> dict[str, Any]:
        return dict(arguments)

    def keyed_payload(self, arguments: Any) -> dict[str, Any]:
        return dict(arguments)

    def render(self, result: Any) -> Reply:
        return {"result": to_json(result).decode(), "is_mcp_result": True}


def pinned_tools(servers: Mapping[str, UpstreamServer], lock: Lock | None) -> list[PinnedTool]:
    tools = []
    for name, server in servers.items():
        pinned = lock.servers.get(name) if lock else None
        if pinned is None or pinned.url != server.url:
            raise OperatorError(f"{LOCK_FILE} does not have servers.{name} at that url. Run `wicketgate servers pin`.")
        for wanted in (*server.read, *server.write, *server.tools):
            # A mistyped pattern under write could leave a change to be caught by one under read.
            if not any(name_matches(wanted, tool) for tool in pinned.tools):
                raise OperatorError(
                    f"servers.{name} lists {wanted}, which is not among its pinned tools"
                    f"{shorten(suggest(wanted, pinned.tools), 200)}. Correct the name, or run `wicketgate servers pin`."
                )
        listed = (definition for tool, definition in pinned.tools.items() if server.scope_of(tool))
        tools += [_tool(name, server, pinned.protocol, definition) for definition in listed]
    return tools


def _tool(server_name: str, server: UpstreamServer, protocol: str, definition: Definition) -> PinnedTool:
    own_name = definition["name"]
    override, kind = server.tools.get(own_name, Override()), server.scope_of(own_name)
    name = f"{server_name}_{override.name or re.sub('[^A-Za-z0-9_-]', '_', own_name)}"

    def note_the_server(service: "Service", call: Call, arguments: dict[str, Any]) -> None:
        call.targets.append(f"server:{server_name}")

    def run(service: "Service", call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
        return service.call(tool, call, arguments)

    tool = PinnedTool(
        name,
        # The server's own title would stand on an approver's page as if it were ours.
        f"Call {name}",
        override.description or definition.get("description") or f"The tool {own_name} of {server_name}.",
        (f"{server_name}:{kind}",),
        Arguments,
        dict,
        run,
        read_only=kind == "read",
        destructive=kind == "write",
        open_world=True,
        authorise=note_the_server,
        server=server_name,
        protocol=protocol,
        definition=definition,
    )
    return tool


def check_tools(tools: list[PinnedTool]) -> list[PinnedTool]:
    """One bad name or schema makes some clients drop a whole list."""
    names: set[str] = set()
    problems = []
    for tool in tools:
        found = [*_faults(tool), *(["another tool has that name too; give one a new name"] * (tool.name in names))]
        problems += [f"\n  {shorten(tool.name)}: {problem}" for problem in found]
        names.add(tool.name)
    if problems:
        raise OperatorError(
            "These tools cannot be served. Leave each out of its server's lists, or change it under "
            f"[servers.NAME.tools.TOOL]:{''.join(problems)}"
        )
    return tools


def _faults(tool: PinnedTool) -> Iterator[str]:
    if len(tool.name) > LONGEST_NAME:
        yield f"its name has {len(tool.name)} characters, and clients allow {LONGEST_NAME}"
    if len(tool.description) > LONGEST_DESCRIPTION:
        yield f"its description has more than {LONGEST_DESCRIPTION:,} characters"
    try:
        if place := invalid_place(schemas.self_contained(tool.definition.get("inputSchema"))):
            raise schemas.Unusable(f"is not valid JSON Schema at {place}")
        schema = tool.input_schema()
        tool.secret_paths()
    except schemas.Unusable as fault:
        yield f"its schema {fault}"
    else:
        if any(keyword in schema for keyword in ("anyOf", "oneOf", "allOf", "not", "enum", "const", "if")):
            yield "its schema has alternatives at its root, for which clients refuse a whole list"
        if odd := [name for name in schema["properties"] if not re.fullmatch("[A-Za-z0-9_.-]{1,64}", name)]:
            yield f"its argument {shorten(odd[0])} has a name for which clients refuse a whole list"
