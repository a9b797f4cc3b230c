"""Hosts on loopback that quote what they are sent, on three real frameworks."""

import json
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from http.client import HTTPConnection
from pathlib import Path

from tests.support.hosts.frameworks import starlette_app, werkzeug_app
from tests.support.programs import require_node
from wicketgate_cli.local.serving import LOOPBACK, listen, serve_asgi, serve_wsgi


class Host:
    def __init__(self, framework, port):
        self.framework = framework
        self.address = f"{LOOPBACK}:{port}"

    def behave(self, habit):
        """Sets how it answers from now on. Returns what it last quoted, before any cut, and forgets that."""
        connection = HTTPConnection(self.address, timeout=5)
        connection.request("PUT", "/habit", json.dumps(asdict(habit)))
        quoted = connection.getresponse().read().decode()
        connection.close()
        return quoted


@contextmanager
def running_hosts():
    command = [require_node(), Path(__file__).with_name("node_host.mjs")]
    with ExitStack() as running:
        node = running.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        running.callback(node.terminate)
        listener = running.enter_context(listen(0))
        running.enter_context(serve_asgi(starlette_app(), listener))
        yield [
            Host("werkzeug", running.enter_context(serve_wsgi(werkzeug_app())).rpartition(":")[2]),
            Host("Starlette", listener.getsockname()[1]),
            Host("Node", int(node.stdout.readline())),
        ]
