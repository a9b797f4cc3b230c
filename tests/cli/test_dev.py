import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import wire
from tests.support.agent import Agent
from wicketgate_cli.demo import walk_through

WICKETGATE = Path(sys.executable).with_name("wicketgate")


def run(*arguments):
    return subprocess.run([WICKETGATE, *arguments], capture_output=True, text=True, timeout=120)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dev")
    # A profile that does not exist would stop any client that read the user's AWS settings.
    command = ["env", "AWS_PROFILE=missing", WICKETGATE, "dev", "--port", "0", "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "Wicketgate is at" in process.stdout.readline()
            yield folder
        finally:
            process.terminate()
    assert process.returncode == 0
    assert not (folder / "mcp.json").exists()


def test_the_client_file_and_dev_token_both_connect(folder):
    server = json.loads((folder / "mcp.json").read_text())["mcpServers"]["wicketgate"]
    assert (folder / "mcp.json").stat().st_mode & 0o077 == 0
    with Agent(server["url"], server["headers"]["Authorization"].removeprefix("Bearer ")) as agent:
        assert agent.call("get_entrascopes_data_status")["applicationCount"] > 0
    narrow = run("dev-token", "--dir", folder, "--subject", "bo", "--scope", "entra:raed")
    assert "did you mean entra:read" in narrow.stderr
    assert wire.call(server["url"], narrow.stdout.strip(), "get_entrascopes_data_status").status_code == 403


def test_mistakes_get_a_message_and_no_traceback(folder, tmp_path):
    for arguments, expected in [
        (["dev", "--dir", folder], "already running"),
        (["dev-token", "--dir", tmp_path], "No local stack is running"),
        (["dev", "--dir", tmp_path, "--config", tmp_path / "none.toml"], "Cannot read"),
    ]:
        result = run(*arguments)
        assert result.returncode == 1 and expected in result.stderr and "Traceback" not in result.stderr


def test_the_demo_runs_to_its_end(capsys):
    walk_through()
    output = capsys.readouterr().out
    assert "INVALID_ARGUMENT" in output and "Next:" in output
    assert re.search("APPROVAL_REQUIRED.*A person opens that link.* 1 deleted", output, re.DOTALL)


def test_dev_names_a_grant_that_reaches_a_tool_outside_its_rule(tmp_path):
    (config := tmp_path / "w.toml").write_text(
        'grants = [{ everyone = true, scopes = ["entra:read"] }]\n'
        'rules = [{ tools = ["search_entra_*"], action = "deny", group = "interns" }]'
    )
    command = [WICKETGATE, "dev", "--port", "0", "--dir", tmp_path, "--config", config]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.terminate()
        assert "Warning: grants[0] reaches the tools of rules[0]" in process.communicate()[1]
