"""Servers on the TypeScript and Python SDKs that others wrote, behind the local stack's door."""

import base64
import json
import time

import pytest

from tests.outside.other_servers import EVERYTHING_TOOLS, NOON_IN_TOKYO, other_servers
from tests.servers.project import Project
from wicketgate.errors import OperatorError
from wicketgate_cli.local.stack import LocalStack

pytestmark = pytest.mark.outside


@pytest.fixture(scope="module")
def servers():
    with other_servers() as sections:
        yield sections


@pytest.fixture(scope="module")
def project(servers, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project")).write(servers)
    project.pin()
    return project


@pytest.fixture(scope="module")
def stack(project):
    with LocalStack(project.config) as running:
        yield running


def test_pinning_again_finds_no_change(project):
    assert "Nothing has changed. 7 tools are pinned." in project.pin("--check")


def test_only_the_listed_tools_exist(agent):
    listed = {f"everything_{name}" for names in EVERYTHING_TOOLS.values() for name in names}

    assert {tool.name for tool in agent.tools()} == listed | {"time_convert_time", "time_get_current_time"}


def test_text_images_structure_and_resources_arrive(agent):
    (echoed,) = agent.result("everything_echo", {"message": "Grüße\n😀"}).content
    (image,) = (block for block in agent.result("everything_get-tiny-image", {}).content if block.type == "image")
    weather = agent.call("everything_get-structured-content", location="Chicago")
    resource = agent.result("everything_get-resource-reference", {"resourceId": 2}).content

    assert echoed.text == "Echo: Grüße\n😀"
    assert base64.b64decode(image.data).startswith(b"\x89PNG")
    assert set(weather) == {"temperature", "conditions", "humidity"}
    assert any(block.text.startswith("Resource 2") for block in resource)


def test_a_slow_streamed_call_is_awaited_and_its_repeat_is_not_run(agent):
    def timed():
        began = time.monotonic()
        arguments = {"duration": 2, "steps": 4, "idempotencyKey": "k"}
        return agent.result("everything_trigger-long-running-operation", arguments).content, time.monotonic() - began

    (first, slow), (again, quick) = timed(), timed()

    assert first[0].text.startswith("Long running operation completed") and again[0] == first[0]
    assert quick < 2 <= slow


@pytest.mark.parametrize("tool", ["trigger-sampling-request", "trigger-elicitation-request"])
def test_tools_that_would_ask_the_client_are_not_offered_to_wicketgate(servers, tool, tmp_path):
    project = Project(tmp_path).write({"everything": {"url": servers["everything"]["url"], "read": [tool]}})

    with pytest.raises(OperatorError, match=f"lists {tool}, which is not among"):
        project.pin()


def test_a_server_behind_a_proxy_answers_and_its_errors_are_marked_as_its_own(agent):
    (converted,) = agent.result("time_convert_time", NOON_IN_TOKYO).content
    refusal = agent.error("time_get_current_time", timezone="Nowhere/Land")

    assert json.loads(converted.text)["target"]["datetime"].endswith("T03:00:00+00:00")
    assert refusal.startswith("SERVER_ERROR") and "Nowhere/Land" in refusal
