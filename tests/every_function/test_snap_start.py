"""Two copies of one started process, for each function that can use SnapStart."""

import json
import secrets
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from harness.environments import gateway_event, mcp_event, our_bundles, result_of
from harness.first_calls import FIRST_CALLS
from harness.operator import audit_records, table_items
from tests.servers.scripted import text
from tests.support.complete_stack import complete_stack
from wicketgate.call import Call, Caller, Rights
from wicketgate.deadline import Deadline
from wicketgate_cli.local.serving import serve_wsgi


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with complete_stack(tmp_path_factory.mktemp("project")) as running:
        yield running


@pytest.fixture(scope="module")
def copies(stack):
    """Runs one event in each of two copies, and checks what holds for every function."""
    credentials = []

    def watched(environ, start_response):
        credentials.append(environ["HTTP_X_AMZ_SECURITY_TOKEN"])
        return stack.aws(environ, start_response)

    def run(function, event):
        bundle = bundles[function]
        credentials.clear()
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-B", Path(__file__).with_name("forking.py"), bundle.handler, *bundle.path],
            env=bundle.variables | {"AWS_LAMBDA_INITIALIZATION_TYPE": "snap-start", "AWS_SESSION_TOKEN": "snapshot"},
            input="".join(json.dumps(event()) + "\n" for _ in range(2)),
            capture_output=True,
            text=True,
        )
        reports = [json.loads(line) for line in done.stdout.splitlines()]
        assert [(report["connections"], report["threads"]) for report in reports] == [(0, 1)] * 2, done.stderr
        assert list(dict.fromkeys(credentials)) == ["copy-0", "copy-1"]
        late = {name for report in reports for name in report["imported"]}
        assert {name for name in late if name.partition(".")[0] not in sys.stdlib_module_names} == set()
        return [report["reply"] for report in reports]

    with serve_wsgi(watched) as url:
        bundles = our_bundles(stack, url)
        yield run


def call_of(stack, tool, **arguments):
    rights = Rights(stack.settings.config.grants, frozenset(stack.settings.config.scopes))
    return lambda: Call(tool, arguments, Caller("cognito", "dev"), rights, Deadline(time.time() + 60), "id").to_event()


def test_copies_of_the_front_write_chains_of_their_own(stack, copies):
    token = stack.signer.token("copied")
    replies = copies("front", lambda: mcp_event(stack.url, token, "tools/call", name="calendar_list", arguments={}))

    first, second = (record for record in audit_records(stack) if record["actor"] == "cognito:copied")
    assert all(map(result_of, replies))
    assert first["chain"] != second["chain"] and first["id"][-16:] != second["id"][-16:]


def test_copies_of_the_vault_draw_their_own_ids_and_nonces(stack, copies):
    replies = copies("vault", lambda: call_of(stack, "vault_generate_and_store_secret", name=secrets.token_hex(4))())

    stored = [item for item in table_items(stack, "secrets") if "valueEnvelope" in item]
    nonces = {json.loads(item[part]["S"])["iv"] for item in stored for part in ("valueEnvelope", "metadataEnvelope")}
    assert len({json.loads(reply["result"])["id"][-16:] for reply in replies}) == 2
    assert len(nonces) == 4


def test_copies_of_disco_each_sign_in_at_the_tenant(stack, copies):
    replies = copies("disco", call_of(stack, "disco_query_workloads"))

    assert all("result" in reply for reply in replies)
    assert (
        len({seen.headers["authorization"] for seen in stack.stand_ins["disco"].requests if "graphql" in seen.path})
        == 2
    )


@pytest.mark.parametrize(("tool", "argument"), [("docs_search", "query"), ("docs_publish", "title")])
def test_copies_of_the_servers_family_each_open_a_session(stack, copies, tool, argument):
    (docs := stack.stand_ins["servers"]).reset()
    replies = copies("servers", call_of(stack, tool, **{argument: "holidays"}))

    assert [json.loads(reply["result"]) for reply in replies] == [text("done")] * 2
    assert len({request.headers["Mcp-Session-Id"] for request in docs.requests if request.method == "DELETE"}) == 2


def test_copies_of_the_console_begin_sign_ins_of_their_own(stack, copies, agent):
    link = agent.call("vault_prompt_secret_oob", name="typed")["url"]
    host, path = stack.settings.origin.removeprefix("http://"), link.removeprefix(stack.settings.origin)
    replies = copies("console", lambda: gateway_event("GET", path, "", {"host": host}, ""))

    assert len({parse_qs(reply["headers"]["location"])["code_challenge"][0] for reply in replies}) == 2


@pytest.mark.parametrize("family", ["entra", "calendar", "audit"])
def test_copies_of_the_other_families_answer(stack, copies, family):
    tool, arguments = FIRST_CALLS[family]
    assert all("result" in reply for reply in copies(family, call_of(stack, tool, **arguments)))


def test_copies_of_the_sealer_continue_one_line_of_seals(copies):
    assert [reply["made"] for reply in copies("sealer", lambda: {"job": "seal"})] == [1, 1]
