"""The tool and the commands on the local stack. The tests share one log, and pruning comes last."""

import csv
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness.audit_log import ENTRY, Log, verify
from tests.audit.tampering import KINDS, Chain
from tests.support.clock import Clock
from wicketgate.audit import hours, records
from wicketgate.audit.store import Store, seal_key
from wicketgate.audit.writer import AuditWriter
from wicketgate.errors import OperatorError
from wicketgate_cli.commands.audit import app
from wicketgate_cli.local.aws import aws_error
from wicketgate_cli.local.stack import LocalStack
from wicketgate_cli.local.state import State, write_state
from wicketgate_sealer.sealer import CannotSeal

TOOL = "vault_admin_audit_logs"
HOSTILE = ["=cmd|'/c calc'!A1", "\x1b]0;title\x07\u202e\nsecond line", "\ud800"]
CLOCK = Clock()


@pytest.fixture(scope="module")
def stack():
    """Two closed hours, which ended some time ago, with one chain of four records in each."""
    CLOCK.skipped = -4 * 3600 - CLOCK() % 3600 + 60
    with LocalStack(adjust_clients=CLOCK.install) as stack:
        stack.store, stack.hours = Store(stack.settings, stack.clients), []
        writer = AuditWriter(stack.settings, stack.clients)
        for _ in range(2):
            stack.hours.append(records.hour_of(CLOCK()))
            writer.write({"kind": "intent", "action": "change", "actor": "cognito:a", "call": f"killed {CLOCK()}"})
            for text in HOSTILE:
                writer.write(ENTRY | {"targets": [text, "secret:db"], "reason": text})
            stack.run_job("sealer", "seal")
            CLOCK.advance(3600)
        CLOCK.skipped = 0
        stack.run_job("sealer", "seal")
        yield stack


@pytest.fixture(scope="module")
def audit(stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    write_state(folder, State(stack.settings, stack.signer, stack.aws_url))
    return lambda *arguments, **options: run(*arguments, "--dir", folder, **options)


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.fixture
def chain(stack):
    victim = Chain(stack.clients, stack.store, stack.store.chains(stack.hours[0])[0])
    yield victim
    victim.restore()


@pytest.fixture(scope="module")
def pins(audit, tmp_path_factory):
    key = tmp_path_factory.mktemp("auditor") / "key.pem"
    key.write_text(audit("key").stdout)
    return "--public-key", str(key), "--expect-seal", audit("seal").stdout.strip()


@pytest.fixture(scope="module")
def exported(audit, tmp_path_factory):
    file = tmp_path_factory.mktemp("export") / "log.jsonl"
    assert audit("export", file).exit_code == 0
    return file


def test_the_tool_lists_the_last_matches_oldest_first_with_a_verdict(stack, agent):
    page = agent.call(TOOL, actionFilter="read", limit=4, since="2000-01-01")

    assert (page["chainValid"], page["verified"]["wholeLog"], page["totalEvents"]) == (True, True, 8)
    assert [event["seq"] for event in page["events"]] == [4, 2, 3, 4]
    assert page["events"][2]["prevEventHash"] == page["events"][1]["eventHash"]
    assert {event["integrity"] for event in page["events"]} == {"sealed"}
    assert len(agent.call(TOOL, actionFilter="read", cursor=page["nextCursor"])["events"]) == 2


def test_the_tool_filters(stack, agent):
    def count(**filters):
        return len(agent.call(TOOL, **filters)["events"])

    assert count(outcome="unfinished") == count(actor="cognito:a") == 2
    assert count(target="secret:db") == 6
    assert count(target="db", until=stack.hours[1]) == 3
    assert count(target="d") == 0


@pytest.mark.parametrize(
    "arguments",
    [{"limit": 501}, {"since": "yesterday"}, {"cursor": "x"}, {"since": "2027-02-02", "until": "2027-01-01"}],
)
def test_the_tool_refuses_bad_arguments(agent, arguments):
    assert agent.error(TOOL, **arguments).startswith("INVALID_ARGUMENT")


def test_the_tool_needs_its_scope(stack):
    event = json.loads((Path(__file__).parents[2] / "events/audit/logs.json").read_bytes())

    reply = stack.aws.functions["audit"](event | {"tokenScopes": ["entra:read"]}, None)

    assert reply["error"]["code"] == "INSUFFICIENT_SCOPE"


def test_the_tool_is_small_in_a_prompt(agent):
    (tool,) = (tool for tool in agent.tools() if tool.name == TOOL)

    assert len(json.dumps([tool.name, tool.description, tool.input_schema], separators=(",", ":"))) < 1500


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_tampering_fails_verification_though_the_hashes_were_recomputed(audit, chain, kind):
    chain.tamper(kind, 1, rehash=True)

    result = audit("verify")

    assert result.exit_code == 1
    assert chain.id in result.stdout


def test_the_first_bad_record_is_named_and_the_tool_marks_it(audit, agent, chain):
    chain.tamper("edit", 2, rehash=False)

    assert f"Record 3 of chain {chain.id} does not match its hash" in audit("verify").stdout
    page = agent.call(TOOL, actor="cognito:other")
    assert (page["chainValid"], page["events"][0]["integrity"]) == (False, "suspect")


@pytest.mark.parametrize("back", [0, 1], ids=["newest", "older"])
def test_a_delete_marker_on_a_seal_is_found_at_once_and_nothing_is_sealed_over_it(stack, audit, back):
    number, s3 = stack.store.newest_number() - back, stack.clients.aws("s3")
    place = {"Bucket": stack.store.bucket, "Key": seal_key(number)}
    marker = s3.delete_object(**place)["VersionId"]
    try:
        assert f"Seal {number} " in audit("verify").stdout
        if not back:
            with pytest.raises(CannotSeal, match="delete marker"):
                stack.run_job("sealer", "seal")
    finally:
        s3.delete_object(**place, VersionId=marker)
    assert audit("verify").exit_code == 0


def test_a_seal_that_is_too_old_is_found(stack):
    assert "reaches only to" in verify(stack.store, CLOCK() + 3600).findings[0].message


def test_listings_are_safe_in_a_terminal_and_in_a_spreadsheet(audit, tmp_path):
    table = audit("list", "--tool", "read").stdout
    assert len(table.splitlines()) == 7
    assert table.replace("\n", "").isprintable()
    assert (
        json.loads(audit("list", "--tool", "read", "--format", "jsonl", "--limit", 2).stdout.split("\n")[0])["reason"]
        == (HOSTILE[1])
    )

    audit("export", tmp_path / "log.csv")
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text("utf-8-sig").splitlines()))
    assert rows[1]["targetId"] == rows[1]["reason"] == f"'{HOSTILE[0]}"
    assert rows[0]["outcome"] == "unfinished"


def test_an_export_verifies_with_no_aws_settings_even_after_an_editor_saved_it(exported, pins, tmp_path):
    saved = tmp_path / "saved.jsonl"
    saved.write_bytes(b"\xef\xbb\xbf" + exported.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    program = "import sys; from wicketgate_cli.commands.audit import app; sys.modules['botocore'] = None; app()"

    result = subprocess.run([sys.executable, "-c", program, "verify", saved, *pins], env={}, capture_output=True)

    assert result.returncode == 0, result.stderr
    assert b"(the whole log)\nRecords: 8 sealed" in result.stdout


def fails(*arguments):
    try:
        return run(*arguments).exit_code == 1
    except OperatorError:
        return True


def test_removing_repeating_or_editing_any_sealed_line_of_an_export_fails(exported, pins, tmp_path):
    lines, changed = exported.read_text().splitlines(keepends=True), tmp_path / "changed.jsonl"
    for index, line in enumerate(lines[: 1 + 3 + 2 * 5]):
        for replacement in ([], [line, line], [line.replace("T", "T1")]):
            changed.write_text("".join(lines[:index] + replacement + lines[index + 1 :]))
            assert fails("verify", changed, *pins), (index, replacement)


def test_an_export_needs_the_right_key_and_seal(exported, pins, tmp_path):
    (tmp_path / "other.pem").write_text(Log().store.public_key.pem)

    assert "not the expected one" in run("verify", exported, *pins[:3], "3:" + "0" * 64).stdout
    assert "expected seal 99 is missing" in run("verify", exported, *pins[:3], "99:" + "0" * 64).stdout
    assert fails("verify", exported, "--public-key", tmp_path / "other.pem", *pins[2:])
    with pytest.raises(OperatorError, match="cannot vouch for itself"):
        run("verify", exported)
    with pytest.raises(OperatorError, match="not a public key"):
        run("verify", exported, "--public-key", exported, *pins[2:])


def test_an_export_of_a_range_verifies_only_as_that_range_and_is_never_overwritten(stack, audit, pins, tmp_path):
    file, span = tmp_path / "hour.jsonl", ("--since", stack.hours[1], "--until", hours.shifted(stack.hours[1], 1))
    audit("export", file, *span)

    assert "(part of the log)\nRecords: 4 sealed" in run("verify", file, *pins, *span).stdout
    with pytest.raises(OperatorError, match="only part"):
        run("verify", file, *pins)
    with pytest.raises(OperatorError, match="only part"):
        run("verify", file, *pins, "--since", stack.hours[1], "--until", "2999-01-01")
    with pytest.raises(OperatorError, match="exists"):
        audit("export", file)


def test_sixteen_writers_lose_nothing_and_never_retry(stack):
    requests, writer = [], AuditWriter(stack.settings, stack.clients)
    stack.run_job("sealer", "seal")
    before = verify(stack.store, CLOCK()).sealed
    stack.aws.interceptor = lambda request, serve: requests.append(request) or serve()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(writer.write, [ENTRY] * 64))
    stack.aws.interceptor = None
    stack.run_job("sealer", "seal")

    report = verify(stack.store, CLOCK())
    assert (len(requests), report.sealed - before, report.findings) == (64, 64, [])


def test_the_largest_records_fit_a_page(stack, agent):
    writer = AuditWriter(stack.settings, stack.clients)
    for _ in range(5):
        writer.write(ENTRY | {"action": "big", "targets": [f"{n}" + "\x01" * 600 for n in range(12)]})

    page = agent.call(TOOL, actionFilter="big")

    assert 0 < len(page["events"]) < 5
    assert (page["events"][0]["targetsOmitted"], "nextCursor" in page) == (2, True)


def test_pruning_refuses_open_hours_tampered_hours_and_a_no(stack, audit, chain):
    assert audit("prune", "--before", stack.hours[1], input="n\n").exit_code == 1
    with pytest.raises(OperatorError, match="a seal has closed"):
        audit("prune", "--before", "2999-01-01", "--yes")
    chain.tamper("edit", 0, rehash=True)
    with pytest.raises(OperatorError, match="verification failed"):
        audit("prune", "--before", stack.hours[1], "--yes")
    assert len(list(stack.store.items(chain.id))) == 4


def test_pruning_can_be_interrupted_and_resumed_and_the_log_verifies_throughout(stack, audit, pins, tmp_path):
    (pruned,) = stack.store.chains(stack.hours[0])
    stack.aws.interceptor = lambda request, serve: (
        aws_error("AccessDeniedException", 400) if request.operation == "BatchWriteItem" else serve()
    )
    with pytest.raises(Exception, match="AccessDenied"):
        audit("prune", "--before", stack.hours[1], "--yes")
    stack.aws.interceptor = None
    assert audit("verify").exit_code == 0

    assert "Deleted 4 records" in audit("prune", "--before", stack.hours[1]).stdout
    stack.run_job("sealer", "seal")

    assert (list(stack.store.items(pruned)), stack.store.chains(stack.hours[0])) == ([], [])
    assert audit("list", "--tool", "operator:prune", "--outcome", "ok").stdout.count("operator:prune") == 1
    audit("export", tmp_path / "rest.jsonl")
    result = run("verify", tmp_path / "rest.jsonl", *pins)
    assert (result.exit_code, "Pruned: 4 records" in result.stdout) == (0, True)


def test_a_tampered_hour_can_be_pruned_on_purpose_and_the_log_says_so(stack, audit):
    Chain(stack.clients, stack.store, stack.store.chains(stack.hours[1])[0]).tamper("cut tail", 0, rehash=False)

    audit("prune", "--before", hours.shifted(stack.hours[1], 1), "--yes", "--discard-evidence")

    result = audit("list", "--tool", "operator:prune", "--limit", 1, "--format", "jsonl", "--since", "2000-01-01")
    assert "is missing" in json.loads(result.stdout)["reason"]
    assert audit("verify").exit_code == 0
