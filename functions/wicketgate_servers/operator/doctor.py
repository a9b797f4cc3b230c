"""This family's part of `wicketgate doctor`: whether each server still offers what was pinned."""

from collections.abc import Iterator

from wicketgate.errors import OperatorError
from wicketgate_cli.doctor import Finding
from wicketgate_cli.target import Target
from wicketgate_servers.config import LOCK_FILE, ServersConfig
from wicketgate_servers.lock import read_lock
from wicketgate_servers.logins import secret_in
from wicketgate_servers.operator.pinning import LoginNeeded, differences, look_at
from wicketgate_servers.operator.stored_logins import stored_logins


def examine(target: Target) -> Iterator[Finding]:
    config = target.settings.config.part(ServersConfig)
    if (lock := read_lock(config.servers_lock)) is None:
        yield Finding("skip", "Servers", f"The deployed {LOCK_FILE} is not in this folder.", "Run this in the project.")
        return
    logins = stored_logins(target)
    for name, server in config.servers.items():
        subject = f"Server {name}"
        try:
            now, _ = look_at(
                name, server, secret_in(logins, name, server), target.settings.config.network, target.clients
            )
        except LoginNeeded as need:
            yield Finding("FAIL", subject, str(need), f"Run `wicketgate servers login {name}`.")
        except OperatorError as failure:
            yield Finding("warn", subject, str(failure), "If it is private, run this from inside its network.")
        else:
            changes = [line for line in differences(name, server, lock.servers[name], now) if not line.startswith(" ")]
            if changes:
                detail = f"It has drifted from the lock file, which agents still see. {'; '.join(changes)}."
                yield Finding("warn", subject, detail, "Run `wicketgate servers pin`, read the changes, and deploy.")
            else:
                yield Finding("ok", subject, f"Its {len(now.tools)} tools are as they were pinned.")
