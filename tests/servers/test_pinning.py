"""`wicketgate servers pin`, and what a config with servers may not say."""

import json

import pytest

from tests.servers.project import Project
from tests.servers.scripted import KEY, ScriptedServer, tool
from wicketgate.config import Config
from wicketgate.errors import OperatorError
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_infra.catalogue import build_catalogue

TEXT = {"type": "string"}


@pytest.fixture(scope="module")
def served():
    server = ScriptedServer()
    with serve_wsgi(server) as url:
        yield server, f"{url}/mcp"


@pytest.fixture
def server(served):
    served[0].tools = [tool("search", "Finds pages.", query=TEXT), tool("wipe")]
    return served[0]


@pytest.fixture
def write(served, server, tmp_path):
    return lambda **settings: Project(tmp_path).write({"docs": {"url": served[1], "read": ["search"]} | settings})


def listed(project):
    return {entry["listing"]["name"]: entry["listing"] for entry in build_catalogue(project.config.functions)}


def test_a_change_is_shown_as_a_diff_and_check_writes_nothing(write, server):
    project = write()
    first = project.pin()
    assert (
        "docs: search was added, under docs:read" in first and "hidden, since they are in neither list: wipe" in first
    )
    assert "Nothing has changed" in project.pin("--check")

    pinned = project.lock.read_bytes()
    server.tools[0]["description"] = "Finds pages.\u200b\x1b[2K"
    shown = project.pin("--check", exit_code=1)
    assert '-  "description": "Finds pages.",' in shown and r'+  "description": "Finds pages.\u200b\u001b[2K",' in shown
    assert project.lock.read_bytes() == pinned
    project.pin()
    assert project.lock.read_bytes().isascii() and "Nothing has changed" in project.pin("--check")


def test_a_name_and_a_description_can_be_overridden(write):
    project = write(tools={"search": {"name": "find", "description": "Finds a handbook page."}})
    project.pin()
    assert listed(project)["docs_find"]["description"] == "Finds a handbook page."


def test_a_tool_in_both_lists_is_a_change_whatever_the_server_claims(write, server):
    server.tools[0]["annotations"] = {"readOnlyHint": True}
    project = write(write=["sea*"])
    project.pin()
    assert listed(project)["docs_search"]["annotations"]["readOnlyHint"] is False


def with_schema(**schema):
    return [{"name": "search", "inputSchema": {"type": "object"} | schema}]


@pytest.mark.parametrize(
    ("tools", "cause"),
    [
        ([tool("a.b"), tool("a_b")], "another tool has that name"),
        ([tool("a"), tool("a")], "two tools of one name"),
        ([tool("a" * 43)], "48 characters"),
        ([tool("a", "." * 8001)], "description has more than"),
        ([tool("a", f"Use {KEY}")], "repeats its credential"),
        ([tool("a", **{"a b": TEXT})], "a name for which clients refuse"),
        ([tool("a", b={"$ref": "https://example.com/b"})], "outside itself"),
        ([tool("a", b={"$ref": "#"})], "refers to itself"),
        ([tool("a", b={"$ref": "#/$defs/none"})], "leads nowhere"),
        ([tool("a", b={"type": "text"})], "not valid JSON Schema"),
        ([tool("a", b={"items": {"enum": []}})], "enum without values"),
        ([tool("a", b=TEXT | {"description": "." * 100_000})], "too large"),
        ([tool("a", **{"b.c": TEXT | {"writeOnly": True}})], "secret argument without a plain name"),
        (with_schema(const={}), "alternatives at its root"),
        (with_schema(anyOf=[{"required": ["a"]}, {"required": ["b"]}]), "alternatives at its root"),
    ],
)
def test_what_would_break_a_clients_list_is_not_pinned(write, server, tools, cause):
    server.tools, project = tools, write(read=["*"])
    with pytest.raises(OperatorError, match=cause):
        project.pin(WICKETGATE_LOGIN_DOCS=KEY)
    assert not project.lock.exists()


def test_a_misspelt_tool_is_named(write):
    with pytest.raises(OperatorError, match="lists serch, which is not among"):
        write(read=["serch"]).pin()
    with pytest.raises(OperatorError, match=r"lists whipe\*, which is not among"):
        write(read=["*"], write=["whipe*"]).pin()


def test_a_pattern_that_only_the_server_checks_is_named(write, server):
    server.tools = [tool("search", f"Keys start with {KEY[:13]}", query=TEXT | {"pattern": "^(?!a)"})]
    assert "docs_search: only the server checks the pattern ^(?!a)" in write().pin(WICKETGATE_LOGIN_DOCS=KEY)


def test_a_read_that_the_server_calls_a_change_stands_out(write, server):
    server.tools[0]["annotations"] = {"destructiveHint": True}
    assert "ALTHOUGH THE SERVER SAYS" in write().pin()


def test_check_sends_no_login_to_an_address_that_is_not_pinned(write, server, served):
    write().pin()
    server.reset()
    assert "no server was asked" in write(url=served[1] + "2").pin("--check", exit_code=1, WICKETGATE_LOGIN_DOCS=KEY)
    assert server.requests == []


def test_nothing_is_deployed_that_was_not_pinned(write):
    with pytest.raises(OperatorError, match="Run `wicketgate servers pin`"):
        listed(write())
    write().pin()
    with pytest.raises(OperatorError, match="at that url"):
        listed(write(url="https://elsewhere.example.com/mcp"))


def test_a_lock_file_that_an_editor_or_git_saved_again_reads_the_same(write):
    project = write()
    project.pin()
    before, content = listed(project), json.loads(project.lock.read_text())
    project.lock.write_text(json.dumps(content, indent=4), "utf-8-sig", newline="\r\n")
    assert listed(project) == before
    project.lock.write_text("<<<<<<< HEAD\n" + json.dumps(content))
    with pytest.raises(OperatorError, match="is damaged"):
        listed(project)


@pytest.mark.parametrize("name", ["vault", "secrets", "agent", "disco", "audit", "servers"])
def test_a_server_cannot_take_a_familys_prefix(name):
    with pytest.raises(ValueError, match="belongs to the family"):
        Config.parse({"servers": {name: {"url": "https://docs.example.com/mcp", "read": ["a"]}}})
