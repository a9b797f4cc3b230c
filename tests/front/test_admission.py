import json
import threading

import pytest

from harness.operator import audit_records, fail_table, operator_of
from tests.support import wire
from tests.support.agent import Agent
from tests.support.clock import Clock
from tests.support.ledger import LEDGER
from tests.support.probe import PROBE
from wicketgate.config.loading import parse_config
from wicketgate.errors import OperatorError
from wicketgate_cli.local.aws import aws_error
from wicketgate_cli.local.stack import LocalStack

CONFIG = """
limits.calls_per_minute = 30
grants = [{ group = "agents", scopes = ["entra:read"] }]
"""
clock = Clock()


@pytest.fixture(scope="module")
def stack():
    with LocalStack(parse_config(CONFIG), extra_families=[PROBE, LEDGER], adjust_clients=clock.install) as running:
        yield running


@pytest.fixture(scope="module")
def wicketgate(stack, tmp_path_factory):
    return operator_of(stack, tmp_path_factory.mktemp("stack"))


@pytest.fixture
def subject(stack, request):
    yield request.node.name
    stack.aws.interceptor = None


@pytest.fixture
def agent(stack, subject):
    with Agent(stack.url, stack.signer.token(subject)) as connected:
        yield connected


def records_of(stack, subject):
    return [record for record in audit_records(stack) if record["actor"] == f"cognito:{subject}"]


def entries(stack):
    return stack.aws.functions["ledger"].service.entries


def answer(stack, token):
    return wire.text_of(wire.call(stack.url, token, "probe_echo")).partition(":")[0]


OK = '{"arguments"'


def test_a_read_leaves_an_outcome_and_a_change_an_intent_as_well(stack, agent, subject):
    agent.call("probe_echo", text="an argument")
    agent.call("ledger_add", text="an argument")
    read, intent, outcome = records = records_of(stack, subject)
    assert [(record["kind"], record["action"], record.get("outcome")) for record in records] == [
        ("outcome", "probe_echo", "ok"),
        ("intent", "ledger_add", None),
        ("outcome", "ledger_add", "ok"),
    ]
    assert intent["call"] == outcome["call"] != read["call"]
    assert (read["client"], read["source"]) == ("wicketgate-dev", "127.0.0.1")
    assert stack.settings.config.digest.startswith(read["config"])
    assert len(read["token"]) == 32 and read["durationMs"] >= 0
    assert "an argument" not in json.dumps(records)


def test_a_replay_is_not_recorded_as_a_second_change(stack, agent, subject, wicketgate):
    for _ in range(2):
        agent.call("ledger_add", text="a", idempotencyKey="key")
    outcomes = [record for record in records_of(stack, subject) if record["kind"] == "outcome"]
    assert [record.get("replayed") for record in outcomes] == [None, True]
    assert "ok (replay)" in wicketgate("audit", "list", "--actor", f"cognito:{subject}")


def test_every_refusal_of_a_valid_token_is_recorded(stack, subject):
    token = stack.signer.token
    wire.call(stack.url, token(subject, groups=[]), "ledger_add", text="a")
    wire.call(stack.url, token(subject, scopes=[]), "ledger_add", text="a")
    wire.call(stack.url, token(subject), "operator:resume")
    wire.call(stack.url, token(subject), "probe_echo", count="x")
    assert [(record["action"], record["outcome"]) for record in records_of(stack, subject)] == [
        ("ledger_add", "FORBIDDEN"),
        ("ledger_add", "INSUFFICIENT_SCOPE"),
        ("operator?resume", "UNKNOWN_TOOL"),
        ("probe_echo", "INVALID_ARGUMENT"),
    ]


@pytest.mark.parametrize("new_chain", [False, True])
@pytest.mark.parametrize(("tool", "side_by_side"), [("probe_echo", 2), ("ledger_add", 3)])
def test_a_call_is_three_round_trips_in_sequence(stack, agent, tool, side_by_side, new_chain):
    agent.call(tool, text="warm")
    clock.advance(3600 * new_chain)
    seen, together = [], threading.Barrier(side_by_side, timeout=1.4)

    def watch(request, serve):
        seen.append(request.operation)
        if len(seen) <= side_by_side:
            together.wait()  # Breaks, and so fails the call, unless all of them are in flight at once.
        return serve()

    stack.aws.interceptor = watch
    agent.call(tool, text="a")
    first_write = "TransactWriteItems" if new_chain else "PutItem"
    if tool == "ledger_add":
        assert (set(seen[:3]), seen[3:]) == ({"BatchGetItem", "UpdateItem", first_write}, ["Invoke", "PutItem"])
    else:
        assert (set(seen[:2]), seen[2:]) == ({"BatchGetItem", "UpdateItem"}, ["Invoke", first_write])


def test_with_the_audit_table_failing_no_change_runs_and_no_read_is_answered(stack, agent):
    before = list(entries(stack))
    fail_table(stack, "audit_log")
    assert agent.error("ledger_add", text="a").startswith("AUDIT_UNAVAILABLE")
    assert agent.error("probe_echo").startswith("AUDIT_UNAVAILABLE")
    assert entries(stack) == before


@pytest.mark.parametrize("table", ["counters", "suspensions"])
def test_with_a_limit_unreadable_nothing_runs_and_the_intent_is_closed(stack, agent, subject, table):
    before = list(entries(stack))
    fail_table(stack, table)
    assert agent.error("ledger_add", text="a").startswith("UNAVAILABLE")
    assert entries(stack) == before
    assert [record.get("outcome") for record in records_of(stack, subject)] == [None, "UNAVAILABLE"]


def test_a_change_whose_outcome_cannot_be_recorded_is_still_reported(stack, agent, subject):
    stack.aws.interceptor = lambda request, serve: (
        aws_error("AccessDeniedException", 400) if b"durationMs" in request.body else serve()
    )
    agent.call("ledger_add", text="a")
    assert [record["kind"] for record in records_of(stack, subject)] == ["intent"]


def test_a_write_whose_reply_was_lost_is_stored_once(stack, agent, subject):
    agent.call("probe_echo")
    lost = []

    def lose_one_reply(request, serve):
        response = serve()
        if request.operation == "PutItem" and not lost:
            lost.append(request)
            return aws_error("InternalServerError", 500)
        return response

    stack.aws.interceptor = lose_one_reply
    agent.call("probe_echo")
    assert lost and len(records_of(stack, subject)) == 2


def test_the_rate_limit_is_per_caller_and_says_when_to_retry(stack, agent):
    clock.advance(60 - clock() % 60)
    for _ in range(30):
        agent.call("probe_echo")
    refusal = agent.error("probe_echo")
    assert refusal.startswith("RATE_LIMITED")
    assert answer(stack, stack.signer.token("someone-else")) == OK
    clock.advance(int(refusal.split()[-2]))
    agent.call("probe_echo")


@pytest.mark.parametrize(
    ("option", "spares_others"),
    [
        (["--subject", "ana"], True),
        (["--subject", "cognito:ana"], True),
        (["--client", "wicketgate-dev"], False),
        (["--all"], False),
    ],
)
def test_a_suspension_holds_from_the_next_call_until_it_is_ended(stack, wicketgate, option, spares_others):
    ana, bo = stack.signer.token("ana"), stack.signer.token("bo")
    assert answer(stack, ana) == OK
    wicketgate("suspend", *option, "--reason", "a drill")
    assert (answer(stack, ana), answer(stack, bo)) == ("SUSPENDED", OK if spares_others else "SUSPENDED")
    assert "suspended since" in wicketgate("suspensions")
    wicketgate("resume", *option)
    assert answer(stack, ana) == OK
    recorded = [record for record in audit_records(stack) if record["action"] == "operator:suspend"][-1]
    assert (recorded["outcome"], recorded["reason"], recorded["actor"][:8]) == ("ok", "a drill", "arn:aws:")


@pytest.mark.parametrize("command", ["suspend", "resume"])
def test_old_tokens_can_be_kept_dead_and_nothing_revives_them(stack, wicketgate, subject, command):
    def token(age):
        return stack.signer.token(subject, iat=int(Clock()()) - age)

    old = token(60)
    for step in ("suspend", "resume"):
        wicketgate(step, "--subject", subject, *(["--issued-before"] if step == command else []))
    assert (answer(stack, old), answer(stack, token(-2))) == ("TOKEN_REVOKED", OK)
    wicketgate("suspend", "--subject", subject)
    wicketgate("resume", "--subject", subject, "--issued-before", "2020-01-01T00:00:00Z")
    assert answer(stack, old) == "TOKEN_REVOKED"


def test_with_the_log_down_one_can_suspend_but_not_resume(stack, wicketgate, subject):
    fail_table(stack, "audit_log")
    assert "not recorded" in wicketgate("suspend", "--subject", subject)
    with pytest.raises(OperatorError, match="Nothing was changed"):
        wicketgate("resume", "--subject", subject)
    assert answer(stack, stack.signer.token(subject)) == "SUSPENDED"
    stack.aws.interceptor = None
    wicketgate("resume", "--subject", subject)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["suspend"], "exactly one"),
        (["suspend", "--all", "--subject", "a"], "exactly one"),
        (["suspend", "--all", "ana"], "not expected"),
        (["suspend", "--all", "--issued-before", "2027-01-02"], "with a zone"),
        (["suspend", "--all", "--issued-before", "2999-01-01T00:00:00Z"], "future"),
        (["resume", "--subject", "nobody"], "not suspended"),
    ],
)
def test_an_unclear_command_changes_nothing(stack, wicketgate, arguments, cause):
    with pytest.raises(OperatorError, match=cause):
        wicketgate(*arguments)
    assert answer(stack, stack.signer.token("bystander")) == OK
