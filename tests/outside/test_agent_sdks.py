"""Google's, OpenAI's and LangChain's own conversions of our tools."""

import json
import subprocess
import sys

import pytest

from tests.outside.installing import UV
from tests.outside.isolated import run_isolated
from tests.outside.npm import TOOLS
from tests.support.everything import FAMILIES
from wicketgate_infra.catalogue import build_catalogue

pytestmark = pytest.mark.outside

PINNED = (
    *("google-genai==3.12.0", "openai-agents==0.30.0", "mcp==1.30.0"),
    *("langchain-core==1.9.8", "langchain-google-genai==4.6.0"),
)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = TOOLS / "agent-sdks"
    subprocess.run([UV, "venv", "--no-project", "--allow-existing", "--python", sys.executable, folder], check=True)
    subprocess.run([UV, "pip", "install", "--python", folder, *PINNED], cwd=folder, check=True)
    return run_isolated("tests.outside.agent_sdks", tmp_path_factory.mktemp("home"), folder / "bin" / "python")


def shape(schema):
    """The names, types and choices at every depth. Strict mode spells "optional" as "or null"."""
    (schema,) = [option for option in schema.get("anyOf", [schema]) if option["type"] != "null"]
    fields = {name: shape(field) for name, field in schema.get("properties", {}).items()}
    return schema["type"].lower(), schema.get("enum"), fields, "items" in schema and shape(schema["items"])


@pytest.mark.parametrize("sdk", ["google-genai", "openai-agents", "langchain-gemini", "langchain-openai"])
def test_every_tool_converts_with_all_its_arguments_types_and_choices(seen, sdk):
    assert list(seen["tools"]) == [entry["listing"]["name"] for entry in build_catalogue(FAMILIES)]
    for name, tool in seen["tools"].items():
        assert shape(tool[sdk]) == shape(tool["listed"]), name


def test_no_tool_falls_back_from_strict_mode(seen):
    assert [name for name, tool in seen["tools"].items() if not tool["is_strict"]] == []


def test_strict_calls_run_a_nested_filter_and_a_tool_without_arguments(seen):
    assert json.loads(seen["query"])["totalCount"] == 1
    assert json.loads(seen["status"])["vaults"]
