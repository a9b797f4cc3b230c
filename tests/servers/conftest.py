"""By default, two scripted servers behind one door: `docs`, which has a stored key, and `other`."""

from contextlib import ExitStack

import pytest

from harness.operator import operator_of
from tests.servers.project import Project
from tests.servers.scripted import KEY, ScriptedServer, tool
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.local.stack import LocalStack

TEXT = {"type": "string"}
OPTIONS = {"type": "object", "properties": {"audience": TEXT | {"default": "staff"}}}
RULES = [
    {"tools": ["docs_publish"], "action": "deny", "unless": {"options.audience": ["staff"], "space": ["drafts"]}},
    {"tools": ["docs_set_password"], "action": "ask"},
]


@pytest.fixture(scope="module")
def scripted():
    return {
        "docs": ScriptedServer(
            tool("search", "Finds pages.", query=TEXT, within={"type": "array", "items": OPTIONS}),
            tool(
                "publish",
                required=["title"],
                title=TEXT,
                space=TEXT | {"default": "drafts"},
                options=OPTIONS | {"additionalProperties": TEXT},
            ),
            tool("set_password", user=TEXT, expires={"type": ["string", "null"]}, password=TEXT | {"writeOnly": True}),
            tool("wipe"),
        ),
        "other": ScriptedServer(tool("ping")),
    }


@pytest.fixture(scope="module")
def project(scripted, tmp_path_factory):
    with ExitStack() as running:
        urls = {name: running.enter_context(serve_wsgi(server)) + "/mcp" for name, server in scripted.items()}
        docs = {"read": ["search"], "write": ["publish", "set_*"], "timeout_seconds": 3}
        servers = {"docs": {"url": urls["docs"]} | docs, "other": {"url": urls["other"], "read": ["*"]}}
        project = Project(tmp_path_factory.mktemp("project")).write(servers, rules=RULES)
        project.pin()
        yield project


@pytest.fixture(scope="module")
def stack(project):
    with LocalStack(project.config) as running:
        yield running


@pytest.fixture(scope="module")
def wicketgate(stack, tmp_path_factory):
    return operator_of(stack, tmp_path_factory.mktemp("stack"))


@pytest.fixture(scope="module")
def signed_in(wicketgate):
    wicketgate("servers", "login", "docs", input=KEY)


@pytest.fixture
def docs(scripted, signed_in):
    server, tools = scripted["docs"], list(scripted["docs"].tools)
    server.reset()
    yield server
    server.tools = tools
