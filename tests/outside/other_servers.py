"""Two MCP servers that others wrote, on loopback and with an empty environment."""

import json
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.outside.emulated_account import run, wait_for
from tests.outside.installing import UV
from tests.outside.npm import TOOLS, npm_install
from tests.support.programs import require_node
from wicketgate_cli.local.serving import LOOPBACK, listen

EVERYTHING, EVERYTHING_VERSION = "@modelcontextprotocol/server-everything", "2026.8.31"
PROXY_VERSION = "0.13.0"
TIME_VERSION = "2026.10.19"
# By name and never by pattern, since another of its tools fetches from the internet.
EVERYTHING_TOOLS = {
    "read": ["echo", "get-tiny-image", "get-structured-content", "get-resource-reference"],
    "write": ["trigger-long-running-operation"],
}
NOON_IN_TOKYO = {"source_timezone": "Asia/Tokyo", "time": "12:00", "target_timezone": "UTC"}


@contextmanager
def other_servers():
    """Yields their sections of a config."""
    with _everything() as everything, _time() as time:
        yield {"everything": {"url": everything, **EVERYTHING_TOOLS}, "time": {"url": time, "read": ["*"]}}


@contextmanager
def _everything():
    """On the TypeScript SDK, with sessions, and a stream for every reply."""
    package = npm_install(f"{EVERYTHING}@{EVERYTHING_VERSION}") / "node_modules" / EVERYTHING
    preload = Path(__file__).with_name("loopback_only.mjs")
    with _started(require_node(), "--import", preload, package / "dist" / "index.js", "streamableHttp") as log:
        wait_for(lambda: '"port"' in log.read_text(), EVERYTHING)
        (bound,) = (json.loads(line) for line in log.read_text().splitlines() if '"port"' in line)
        assert bound["address"] == LOOPBACK
        yield f"http://{LOOPBACK}:{bound['port']}/mcp"


@contextmanager
def _time():
    """It speaks only over standard input. It and the proxy need different major versions of the Python SDK."""
    proxy, server = _program("mcp-proxy", PROXY_VERSION), _program("mcp-server-time", TIME_VERSION)
    with listen(0) as free:
        port = free.getsockname()[1]

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    with _started(proxy, "--host", LOOPBACK, "--port", str(port), "--", server, "--local-timezone", "UTC"):
        wait_for(is_up, "mcp-proxy")
        yield f"http://{LOOPBACK}:{port}/mcp"


def _program(name, version):
    venv = TOOLS / f"{name}-{version}"
    run(UV, "venv", "--allow-existing", "--no-project", "--python", sys.executable, venv)
    run(UV, "pip", "install", "--python", venv, f"{name}=={version}")
    return venv / "bin" / name


@contextmanager
def _started(*command):
    """Yields the file that takes its output."""
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, env={}, stdout=log, stderr=log) as process:
        try:
            yield Path(log.name)
        except Exception as error:
            error.add_note(Path(log.name).read_text())
            raise
        finally:
            process.kill()
