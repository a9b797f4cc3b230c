"""The page on adding a family, and the commands of a project that has one."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.agent import Agent
from wicketgate import api

PAGE = (Path(__file__).parents[2] / "docs" / "adding-a-family.md").read_text("utf-8")
INIT, ENTER, *CHECKS, DEV = map(shlex.split, re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1].splitlines())
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def run(folder, *command, status=0, **variables):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    parent = tmp_path_factory.mktemp("added")
    run(parent, *INIT)
    return parent / ENTER[1]


def test_the_page_shows_what_init_writes_and_names_the_whole_api(project):
    shown = dict(re.findall(r"`([\w/]+\.py)`:\n\n```python\n(.*?)```", PAGE, re.DOTALL))
    written = [path for path in project.glob("*/*.py") if path.name != "__init__.py"]

    assert shown == {path.relative_to(project).as_posix(): path.read_text() for path in written}
    assert (project / "wicketgate.toml").read_text().startswith(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    assert [name for name in api.__all__ if f"`{name}`" not in PAGE] == []


def test_the_projects_test_passes_and_explain_knows_its_grant(project):
    tested, explained = (run(project, *command) for command in CHECKS)

    assert "2 passed" in tested
    assert "tickets_boards ['team']" in explained and "  tickets_add_note" in explained.split("\nRefused")[0]


def test_dev_serves_it_and_commands_in_another_folder_find_it(project, tmp_path):
    state = project / ".wicketgate"
    with subprocess.Popen(DEV, cwd=project, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as dev:
        try:
            while not (state / "mcp.json").exists():
                assert dev.poll() is None
                time.sleep(0.05)
            url = json.loads((state / "mcp.json").read_bytes())["mcpServers"]["wicketgate"]["url"]
            token = run(tmp_path, "wicketgate", "dev-token", "--dir", state).strip()
            with Agent(url, token) as agent:
                assert agent.call("tickets_add_note", board="team", text="Hi")["author"] == "cognito:dev"
                assert agent.error("tickets_list_notes", board="private").startswith("FORBIDDEN")
            examined = run(tmp_path, "wicketgate", "doctor", "--dir", state, WICKETGATE_TOKEN=token)
            assert "tickets_list_notes answers" in examined
        finally:
            dev.terminate()


def test_its_operator_commands_appear_in_its_project_and_our_own_run_none_of_its_code(tmp_path):
    run(tmp_path, "wicketgate", "init", ".", "--family", "queue")
    package = tmp_path / "queue_family"
    (package / "operator").mkdir()
    (package / "operator" / "commands.py").write_text(
        "import typer\napp = typer.Typer()\n@app.command()\ndef greet():\n    print('Hello')\n"
    )

    assert run(tmp_path, "wicketgate", "queue", "greet") == "Hello\n"
    (package / "__init__.py").write_text("raise SystemExit('It ran')")
    assert "It ran" not in run(tmp_path, "wicketgate", "audit", "--help")


def test_explain_takes_the_option_that_the_page_shows_and_otherwise_runs_no_code_of_the_project(tmp_path):
    run(tmp_path, "wicketgate", "init", ".", "--family", "tickets")
    (tmp_path / "tickets" / "operator").mkdir()
    example = re.search(r"## Explaining.*?```python\n(.*?)```", PAGE, re.DOTALL)[1]
    (tmp_path / "tickets" / "operator" / "commands.py").write_text(example)
    explain = ("wicketgate", "explain", "--config")

    assert "By tickets:write: tickets_add_note" in run(tmp_path, *explain, "wicketgate.toml", "--board", "team")
    (tmp_path / "tickets" / "__init__.py").write_text("raise SystemExit('It ran')")
    (tmp_path / "other.toml").touch()
    assert "Nobody" in run(tmp_path, *explain, "other.toml", "--tool", "search_entra_applications")


def test_init_refuses_a_name_that_the_config_would_refuse(tmp_path):
    assert "the name vault is taken" in run(tmp_path, "wicketgate", "init", ".", "--family", "vault", status=1)
    assert list(tmp_path.iterdir()) == []


def test_the_plugin_and_the_api_import_nothing_heavy(tmp_path):
    script = "import sys, {}; print(*sys.modules)"
    assert "pydantic" not in run(tmp_path, sys.executable, "-c", script.format("wicketgate_cli.pytest_plugin")).split()
    loaded = run(tmp_path, sys.executable, "-c", script.format("wicketgate.api")).split()
    assert {"botocore", "mcp", "wicketgate_cli", "wicketgate_infra"}.isdisjoint(loaded)
