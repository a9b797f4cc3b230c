"""A local stack that has every function, the one for other MCP servers included."""

import json
from contextlib import contextmanager

from tests.servers.scripted import ScriptedServer
from tests.support.everything import DOCS_LOCK, DOCS_URL, complete_document
from wicketgate.config import Config
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.local.stack import LocalStack


@contextmanager
def complete_stack(folder):
    pinned = DOCS_LOCK.read_text()
    docs = ScriptedServer(*json.loads(pinned)["servers"]["docs"]["tools"].values())
    with serve_wsgi(docs) as url:
        (lock := folder / DOCS_LOCK.name).write_text(pinned.replace(DOCS_URL, url))
        with LocalStack(Config.parse(complete_document(url, lock))) as stack:
            stack.stand_ins["servers"] = docs
            yield stack
