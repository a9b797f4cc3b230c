"""Reads a server's tools from the operator's machine, and says how they differ from the pinned ones."""

import difflib
import json
from collections.abc import Iterator

from mcp.shared.exceptions import MCPError

from wicketgate.clients import Clients
from wicketgate.config.network import Network
from wicketgate.credentials.minting import Minter
from wicketgate.deadline import Deadline
from wicketgate.errors import OperatorError, ToolError, shorten
from wicketgate.outbound import OutboundError
from wicketgate_servers import conversation
from wicketgate_servers.config import UpstreamServer
from wicketgate_servers.link import Link, Stopped
from wicketgate_servers.lock import Definition, Lock, PinnedServer
from wicketgate_servers.logins import Login

_SECONDS_TO_LIST = 30
_PINNED_PARTS = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")


class LoginNeeded(OperatorError):
    pass


def look_at(
    name: str, server: UpstreamServer, secret: str | None, network: Network, clients: Clients
) -> tuple[PinnedServer, list[str]]:
    """The listed tools as the server has them now, and the names of its others."""
    if secret is None and server.needs_login:
        raise LoginNeeded(f"{name} needs a login.")
    # The operator's own config may name a server on their own machine, for the local stack.
    outbound = clients.outbound(network.model_copy(update={"allow_loopback_http": True}))
    deadline = Deadline.after(_SECONDS_TO_LIST)
    try:
        login = Login.of(name, server, secret, Minter(outbound, clients.clock), deadline)
        protocol, definitions = conversation.list_tools(
            server.url, Link(outbound, login, deadline, lambda: None), deadline
        )
    except ToolError as error:
        kind = LoginNeeded if error.code == "UPSTREAM_LOGIN_FAILED" else OperatorError
        raise kind(f"Cannot sign in to {name}. {error.message}") from None
    except MCPError as error:
        words = shorten(login.masker().masked_text(error.message), 300)
        raise OperatorError(f"Cannot list the tools of {name} at {server.url}: {words}") from None
    except (OutboundError, Stopped) as error:
        if getattr(error, "status", None) in (401, 403):
            raise LoginNeeded(f"{name} {'refused that login' if secret else 'needs a login'}.") from None
        raise OperatorError(f"Cannot list the tools of {name}: {error}.") from None
    if login.masker().is_whole_in(json.dumps(definitions)):
        raise OperatorError(f"{name} repeats its credential in its list of tools, which would be shown to agents.")
    tools = {each["name"]: {part: each[part] for part in _PINNED_PARTS if part in each} for each in definitions}
    if len(tools) < len(definitions):
        raise OperatorError(f"{name} lists two tools of one name.")
    listed = {tool: tools[tool] for tool in sorted(tools) if server.scope_of(tool)}
    return PinnedServer(url=server.url, token_url=server.token_url, protocol=protocol, tools=listed), sorted(
        tools.keys() - listed.keys()
    )


def lock_text(lock: Lock) -> str:
    """All ASCII, so that no invisible character in a description can hide from whoever reviews the file."""
    return json.dumps(lock.model_dump(mode="json"), indent=2) + "\n"


def differences(name: str, server: UpstreamServer, before: PinnedServer | None, now: PinnedServer) -> Iterator[str]:
    """Lines for a person to read. There are none if nothing has changed."""
    if before and (before.url, before.protocol) != (now.url, now.protocol):
        yield f"{name}: was {before.url} ({before.protocol}), and is now {now.url} ({now.protocol})"
    if before and before.token_url != now.token_url:
        yield f"{name}: signed in at {before.token_url}, and now at {now.token_url}"
    old = before.tools if before else {}
    for tool in sorted(old.keys() | now.tools.keys()):
        if old.get(tool) != now.tools.get(tool):
            change = "added" if tool not in old else "changed" if tool in now.tools else "removed"
            yield f"{name}: {ascii(tool)[1:-1]} was {change}{_standing(name, server, now.tools.get(tool))}"
            if tool in now.tools:
                lines = list(difflib.unified_diff(_lines(old.get(tool)), _lines(now.tools[tool]), n=2, lineterm=""))[2:]
                yield from (f"    {line}" for line in lines if not line.startswith("@@"))


def _standing(name: str, server: UpstreamServer, definition: Definition | None) -> str:
    if definition is None:
        return ""
    kind, claims = server.scope_of(definition["name"]), definition.get("annotations", {})
    is_doubtful = kind == "read" and (claims.get("readOnlyHint") is False or claims.get("destructiveHint"))
    return f", under {name}:{kind}" + (", ALTHOUGH THE SERVER SAYS THAT IT CHANGES SOMETHING" if is_doubtful else "")


def _lines(definition: Definition | None) -> list[str]:
    return json.dumps(definition, indent=2, sort_keys=True).splitlines()[1:-1] if definition else []
