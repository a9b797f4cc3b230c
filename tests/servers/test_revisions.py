"""A server on the official Python SDK, behind the door."""

import base64
import json
from contextlib import ExitStack

import pytest

from tests.servers.project import Project
from tests.servers.sdk_server import PICTURE, serve_handbook
from tests.support.agent import Agent

WAYS = {
    "new-json": {"modern": True, "json_response": True},
    "new-stream": {"modern": True},
    "old-json": {"modern": False, "json_response": True},
    "old-stream": {"modern": False},
    "old-stateless": {"modern": False, "stateless_http": True},
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with ExitStack() as running:
        urls = {name: running.enter_context(serve_handbook(**way)) for name, way in WAYS.items()}
        servers = {name: {"url": url, "read": ["search", "get_*"], "write": ["publish"]} for name, url in urls.items()}
        project = Project(tmp_path_factory.mktemp("project")).write(servers)
        project.pin()
        yield project


@pytest.fixture(params=WAYS)
def name(request):
    return request.param


def test_the_lock_has_the_revision_that_each_server_speaks(project):
    pinned = json.loads(project.lock.read_text())["servers"]
    assert {name: server["protocol"] >= "2026" for name, server in pinned.items()} == {
        name: way["modern"] for name, way in WAYS.items()
    }


def test_only_the_listed_tools_exist_and_the_config_says_which_are_changes(agent, name):
    listed = {tool.name: tool.annotations.read_only_hint for tool in agent.tools() if tool.name.startswith(name)}
    assert listed == {
        f"{name}_{tool}": tool != "publish" for tool in ("search", "get_picture", "get_region", "publish")
    }


def test_text_and_structure_pass_through(agent, name):
    result = agent.result(f"{name}_search", {"query": "café"})
    assert result.structured_content == json.loads(result.content[0].text) == {"title": "café (3)", "tags": []}
    page = {"title": "Leave", "tags": ["people"]}
    assert agent.call(f"{name}_publish", page=page) == page


def test_an_image_passes_through(agent, name):
    (image,) = agent.result(f"{name}_get_picture", {}).content
    assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", PICTURE)


@pytest.mark.parametrize("region", ["north", "nörd\r\nX-Injected: 1"])
def test_an_argument_that_the_server_wants_as_a_header_is_mirrored_safely(agent, region):
    assert agent.call("new-json_get_region", region=region) == {"result": region}


def test_the_servers_error_is_marked_as_its_own_words(agent, name):
    error = agent.error(f"{name}_publish", page={"title": ""})
    assert error.startswith(f"SERVER_ERROR: {name} reported an error. These are its own words")
    assert "A page needs a title." in error


def test_a_client_of_the_2025_revisions_reaches_a_server_of_2026(stack):
    with Agent(stack.url, stack.signer.token(), mode="legacy") as agent:
        assert agent.call("new-stream_search", query="a", limit=1)["title"] == "a (1)"
