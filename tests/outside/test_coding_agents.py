"""Claude Code's and Codex's own commands against a local stack, with no model and no vendor account."""

import pytest

from tests.outside.isolated import run_isolated
from tests.outside.npm import npm_install
from tests.support.everything import FAMILIES
from wicketgate_infra.catalogue import build_catalogue

pytestmark = [pytest.mark.outside, pytest.mark.parametrize("how", ["as printed", "registering"])]


def connected(client, program, how, home):
    seen = run_isolated("tests.outside.coding_agents", home, client, program, how)
    assert "POST /mcp 200" in seen["answered"]
    assert ("POST /register 201" in seen["answered"]) == (how == "registering")
    return seen["shown"]


def test_claude_code_signs_in_and_connects(tmp_path, how):
    # The package's install script would link this program into place.
    (program, *_) = npm_install("@anthropic-ai/claude-code@2.1.358").glob("node_modules/@anthropic-ai/*-linux-*/claude")
    assert "Connected" in connected("claude-code", program, how, tmp_path)


def test_codex_signs_in_and_lists_every_tool(tmp_path, how):
    program = npm_install("@openai/codex@0.177.4") / "node_modules" / ".bin" / "codex"
    tools = [entry["listing"]["name"] for entry in build_catalogue(FAMILIES)]
    assert connected("codex", program, how, tmp_path) == tools
