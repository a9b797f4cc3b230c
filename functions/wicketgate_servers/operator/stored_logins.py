"""The one secret that holds every server's login."""

import json
import re
from typing import Any

from wicketgate.credentials.minting import check_secret
from wicketgate.credentials.sigv4 import check_keys
from wicketgate.errors import OperatorError
from wicketgate.stored_secret import StoredSecret
from wicketgate_cli.target import Target
from wicketgate_servers.config import UpstreamServer

_LARGEST_SECRET_BYTES = 65_536


def stored_logins(target: Target) -> dict[str, Any]:
    secret_id = target.settings.resources.get("server_logins")
    return StoredSecret(target.clients, secret_id).read() if secret_id else {}


def store_login(target: Target, name: str, login: dict[str, Any]) -> None:
    logins = stored_logins(target) | {name: login}
    if len(json.dumps(logins)) > _LARGEST_SECRET_BYTES:
        raise OperatorError(
            f"Nothing was stored: all servers' logins together may have {_LARGEST_SECRET_BYTES:,} bytes."
        )
    StoredSecret(target.clients, target.settings.resources["server_logins"]).write(logins)


def check_form(server: UpstreamServer, secret: str) -> str:
    """The login as it is to be stored."""
    try:
        if server.exchange:
            check_secret(server.exchange, secret)
        elif server.aws:
            check_keys(secret)
        elif not re.fullmatch("[ -~]+", secret := secret.strip()):
            raise ValueError("A login for a header must be one line of ASCII.")
    except ValueError as error:
        raise OperatorError(f"Nothing was stored. {error}") from None
    return secret
