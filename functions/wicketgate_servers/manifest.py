"""What the family needs, and what it adds to the door."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from wicketgate.codes import Code
from wicketgate.config import Config
from wicketgate.door import CLAIM_KEYS
from wicketgate.manifest import Access, Manifest, Secret
from wicketgate_servers.config import ServersConfig, scopes_in

if TYPE_CHECKING:
    from wicketgate.tools import Tool


def _pinned_tools(config: Config) -> "Sequence[Tool[Any]]":
    from wicketgate_servers.lock import read_lock
    from wicketgate_servers.tools import check_tools, pinned_tools

    own = config.part(ServersConfig)
    # An operator's command that is run away from the project has no lock file, and so knows of no such tools.
    if (lock := read_lock(own.servers_lock)) is None and own.servers_lock.digest:
        return ()
    return check_tools(pinned_tools(own.servers, lock))


MANIFEST = Manifest(
    "servers",
    "wicketgate_servers",
    "The pinned tools of other MCP servers",
    enabled_by="servers",
    scopes=(),
    scopes_from=scopes_in,
    tools_from=_pinned_tools,
    bundled_file_from="servers_lock",
    sections=ServersConfig,
    resources=(Secret("server_logins", "The logins of other MCP servers"),),
    access=(Access("server_logins", ("secretsmanager:GetSecretValue",)), CLAIM_KEYS),
    # One secret holds every server's login, so storing one means reading the rest.
    operator_access=(Access("server_logins", ("secretsmanager:GetSecretValue", "secretsmanager:PutSecretValue")),),
    joins_vpc=True,
    codes=(
        Code("SERVER_ERROR", "upstream", "The other MCP server reported an error, which the message quotes."),
        Code(
            "SERVER_NEEDS_INPUT", "upstream", "The server asked for input, sampling or roots, which are not passed on."
        ),
    ),
)
