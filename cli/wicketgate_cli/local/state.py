"""The files through which other commands find a running local stack."""

import json
import os
import shutil
import socket
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wicketgate.clients import Clients
from wicketgate.config import Config
from wicketgate.config.base import THIS_MACHINE
from wicketgate.errors import OperatorError
from wicketgate.settings import Settings
from wicketgate_cli.local.signer import Signer

STATE_FILE = "stack.json"
CLIENT_FILE = "mcp.json"
SAM_FOLDER = "sam-local"


@dataclass(frozen=True)
class State:
    settings: Settings
    signer: Signer
    aws_url: str

    def clients(self) -> Clients:
        from wicketgate_cli.local.aws_clients import local_clients

        return local_clients(self.aws_url, "operator")


def write_private(path: Path, document: Any) -> None:
    write_private_text(path, json.dumps(document, indent=2))


def write_private_text(path: Path, text: str) -> None:
    """Readable by its owner alone, and never seen half written."""
    draft = path.with_suffix(".tmp")
    # One that was left behind would keep its permissions.
    draft.unlink(missing_ok=True)
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def write_state(folder: Path, state: State) -> None:
    settings = state.settings
    document = {
        "config": settings.config.document(THIS_MACHINE),
        "resources": settings.resources,
        "signer": asdict(state.signer),
        "awsUrl": state.aws_url,
    }
    write_private(folder / STATE_FILE, document)
    # Last, because its appearance tells scripts that the stack is ready.
    server = {
        "type": "http",
        "url": settings.public_url,
        "headers": {"Authorization": f"Bearer {state.signer.token()}"},
    }
    write_private(folder / CLIENT_FILE, {"mcpServers": {"wicketgate": server}})


def is_running(folder: Path) -> bool:
    try:
        address = urlsplit(json.loads((folder / STATE_FILE).read_bytes())["awsUrl"])
        socket.create_connection((address.hostname, address.port or 80), timeout=2).close()
    except OSError:
        return False
    return True


def read_state(folder: Path) -> State:
    if not is_running(folder):
        raise OperatorError(f"No local stack is running in {folder}. Start one with: wicketgate dev --dir {folder}")
    document = json.loads((folder / STATE_FILE).read_bytes())
    settings = Settings(Config.parse(document["config"]), document["resources"])
    return State(settings, Signer(**document["signer"]), document["awsUrl"])


def clear_state(folder: Path) -> None:
    for name in (CLIENT_FILE, STATE_FILE):
        (folder / name).unlink(missing_ok=True)
    if (folder / SAM_FOLDER).exists():
        shutil.rmtree(folder / SAM_FOLDER)
