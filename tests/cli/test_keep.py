import json
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
from typer.testing import CliRunner

from tests.support.agent import Agent
from wicketgate.config.loading import parse_config
from wicketgate.errors import OperatorError
from wicketgate_cli.local.keeping import kept_stack
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.local.stack import LocalStack
from wicketgate_cli.local.state import read_state
from wicketgate_cli.main import app

WICKETGATE = Path(sys.executable).with_name("wicketgate")
ONLY_AUDIT = '[[grants]]\neveryone = true\nscopes = ["admin:audit:read"]\n'
EVERYTHING = """
[agents.ci]
[calendars.team]
[vaults.default]
allowed_hosts = ["*.example.com"]
[disco]
graphql_url = "https://inventory.example.com/api/graphql"
identity_url = "https://identity.example.com"
allow_secret_values = true
[[grants]]
everyone = true
scopes = ["secrets:read", "agent:exec:http_proxy", "calendar:create", "disco:read", "disco:write"]
vaults = ["default"]
calendar = { id = "team", start = 2027-01-01T00:00:00Z, end = 2028-01-01T00:00:00Z }
[[grants]]
agent = "ci"
scopes = ["disco:read"]
[[rules]]
tools = ["disco_add_replace_secrets"]
action = "ask"
"""
EVENT = {
    "calendarId": "team",
    "title": "Review",
    "idempotencyKey": "review-1",
    "startUtc": "2027-03-01T10:00:00Z",
    "endUtc": "2027-03-01T11:00:00Z",
}
HELD = {"originId": "a", "name": "a", "providerId": "p", "providerType": "AWS", "secretValue": "digested"}
NESTED = {"pk": {"S": "a"}, "sk": {"S": "b"}, "all": {"M": {"of": {"L": [{"N": "1"}, {"B": b"\xff"}, {"SS": ["c"]}]}}}}


@contextmanager
def dev(folder, config, *options):
    (folder / "config.toml").write_text(config)
    arguments = [WICKETGATE, "dev", "--port", "0", "--dir", folder, "--config", folder / "config.toml", *options]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Wicketgate is at" in process.stdout.readline(), process.stderr.read()
            yield process
        finally:
            process.terminate()
            process.notices = process.stderr.read()


def operator(folder, *arguments, given=None):
    result = CliRunner().invoke(app, [*arguments, "--dir", str(folder)], input=given)
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout


def wait_until_kept(folder, text):
    deadline = time.monotonic() + 15
    while text not in (folder / "kept.json").read_text():
        assert time.monotonic() < deadline, f"{text} was never kept"
        time.sleep(0.05)


@pytest.fixture(scope="module")
def host():
    """Its `seen` has the Authorization header of each request."""

    def answer(environ, start_response):
        seen.append(environ["HTTP_AUTHORIZATION"])
        start_response("200 OK", [])
        return [b"fine"]

    seen = []
    with serve_wsgi(answer) as url:
        yield SimpleNamespace(url=url, seen=seen)


@pytest.fixture(scope="module")
def used(tmp_path_factory, host):
    """A folder whose stack was used and killed, and then ran with its families turned off."""
    folder = tmp_path_factory.mktemp("kept")
    with dev(folder, EVERYTHING, "--keep") as process:
        server = json.loads((folder / "mcp.json").read_text())["mcpServers"]["wicketgate"]
        login = server["url"], server["headers"]["Authorization"].removeprefix("Bearer ")
        state = read_state(folder)
        operator(folder, "vault", "put", "api", "--host", host.url.removeprefix("http://"), given="a value to keep")
        before = {"login": login, "agent": json.loads(operator(folder, "agent", "credentials", "ci"))}
        before["arn"] = state.clients().aws("secretsmanager").create_secret(Name="linked", SecretBinary=b"\xff")["ARN"]
        state.clients().aws("dynamodb").put_item(TableName=state.settings.resources["events"], Item=NESTED)
        with Agent(*login) as agent:
            before["request"] = agent.error("disco_add_replace_secrets", entities=[HELD])
            before["event"] = agent.call("calendar_create", **EVENT)
            state.clients().aws("lambda").invoke(FunctionName="sealer", Payload='{"job": "seal"}')
            row = {"originId": "last-row", "name": "one", "providerId": "cluster", "providerType": "KUBERNETES"}
            agent.call("disco_add_replace_workloads", entities=[row])
        wait_until_kept(folder, "last-row")
        process.kill()
    assert json.loads((folder / "kept.json").read_text())["buckets"]["audit_seals"]
    with dev(folder, ONLY_AUDIT, "--keep"):
        secrets = read_state(folder).clients().aws("secretsmanager")
        before["last"] = secrets.create_secret(Name="last", SecretString="just before the end")["ARN"]
    return folder, before


def test_a_restart_loses_nothing_even_of_families_that_were_off(used, host):
    folder, before = used
    with dev(folder, EVERYTHING, "--keep"), Agent(*before["login"]) as agent:
        assert agent.call("calendar_create", **EVENT) == before["event"] | {"replayed": True}
        assert before["request"].startswith("APPROVAL_REQUIRED"), before["request"]
        link = re.search(r"/console/\S+", before["request"])[0]
        assert link in agent.error("disco_add_replace_secrets", entities=[HELD])
        assert agent.call("disco_query_workloads")["totalCount"] == 1
        agent.call("vault_http_proxy", url=host.url, credential="api")
        assert host.seen == ["Bearer a value to keep"]

        client = json.loads(operator(folder, "agent", "credentials", "ci"))
        assert client == before["agent"]
        form = {"grant_type": "client_credentials"}
        reply = httpx2.post(client["token_url"], data=form, auth=(client["client_id"], client["client_secret"]))
        assert reply.status_code == 200

        state = read_state(folder)
        secrets, tables = state.clients().aws("secretsmanager"), state.clients().aws("dynamodb")
        assert secrets.get_secret_value(SecretId=before["arn"])["SecretBinary"] == b"\xff"
        assert secrets.get_secret_value(SecretId=before["last"])["SecretString"] == "just before the end"
        key = {"pk": NESTED["pk"], "sk": NESTED["sk"]}
        assert tables.get_item(TableName=state.settings.resources["events"], Key=key)["Item"] == NESTED
        operator(folder, "audit", "verify")
    assert (folder / "kept.json").stat().st_mode & 0o077 == 0


def test_without_keep_the_kept_data_is_left_alone(used):
    folder, _ = used
    kept = (folder / "kept.json").read_bytes()
    with dev(folder, ONLY_AUDIT) as process:
        pass
    assert (folder / "kept.json").read_bytes() == kept
    assert "Add --keep" in process.notices


def test_a_kept_port_that_is_taken_is_replaced_with_a_notice(used, tmp_path):
    kept = json.loads((used[0] / "kept.json").read_text())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        (tmp_path / "kept.json").write_text(json.dumps(kept | {"ports": {"issuer": taken.getsockname()[1]}}))
        with dev(tmp_path, ONLY_AUDIT, "--keep") as process:
            pass
    assert "earlier tokens are void" in process.notices


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "Invalid JSON"),
        (lambda text: '{"notes": []}', "another program"),
        (lambda text: text.replace('"format":1', '"format":2'), "a later Wicketgate"),
        (lambda text: text.replace("BEGIN PRIVATE", "BEGIN"), "not a private key"),
        (lambda text: text.replace('"material":"', '"material":"AAAA'), "cannot be restored"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_and_left_as_it_is(used, tmp_path, spoil, cause):
    spoilt = spoil((used[0] / "kept.json").read_text())
    (tmp_path / "kept.json").write_text(spoilt)
    config = parse_config(EVERYTHING)
    with pytest.raises(OperatorError, match=cause), kept_stack(tmp_path, lambda kept: LocalStack(config, kept=kept)):
        pass
    assert (tmp_path / "kept.json").read_text() == spoilt
