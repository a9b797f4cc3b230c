"""`approvals` and `explain`, on the starter config with its examples turned on."""

import json
import re
import secrets
import tomllib
from pathlib import Path

import pytest

from harness.approver import decide
from harness.operator import audit_records, fail_table, operator_of
from tests.support.agent import Agent
from tests.support.clock import Clock
from wicketgate.config import Config
from wicketgate.config.confining import check_name
from wicketgate.errors import OperatorError
from wicketgate_cli.explaining import explain_tool
from wicketgate_cli.local.stack import LocalStack

STARTER = (Path(__file__).parents[2] / "wicketgate.toml").read_text("utf-8")
DATES = {"start": "2027-01-01T00:00:00Z", "end": "2028-01-01T00:00:00Z"}
MORE_GRANTS = [
    {"group": "cleaners", "scopes": ["disco:delete", "disco:write"]},
    {"subject": "bo", "scopes": ["agent:exec:run", "secrets:create"], "vaults": ["default"], "secrets": ["ci-*"]},
    {"subject": "bo", "scopes": ["calendar:read"], "calendar": {"id": "other"} | DATES},
]
MORE_RULES = [
    {"tools": ["vault_inject_env"], "action": "deny"},
    {"tools": ["vault_http_proxy"], "action": "ask", "group": "interns", "approver_group": "security"},
    {"tools": ["vault_http_proxy"], "action": "deny", "unless": {"method": ["GET", "POST"]}},
]


@pytest.fixture(scope="module")
def stack():
    examples = STARTER[STARTER.index("# The Idira inventory") :]
    document = tomllib.loads(re.sub(r"^# (?=\[|\w+ = )", "", examples, flags=re.MULTILINE))
    document["grants"] += MORE_GRANTS
    document["rules"] += MORE_RULES
    document["calendars"]["other"] = {}
    clock = Clock()
    with LocalStack(Config.parse(document), adjust_clients=lambda _, each: setattr(each, "clock", clock)) as running:
        running.clock = clock
        yield running


@pytest.fixture(autouse=True)
def present(stack):
    stack.clock.skipped, stack.aws.interceptor = 0, None


@pytest.fixture(scope="module")
def wicketgate(stack, tmp_path_factory):
    return operator_of(stack, tmp_path_factory.mktemp("stack"))


@pytest.fixture(scope="module")
def agent(stack):
    with Agent(stack.url, stack.signer.token("bo", None, ["cleaners"])) as connected:
        yield connected


@pytest.fixture
def delete(agent):
    """The arguments that delete a new row."""
    name = secrets.token_hex(4)
    row = {"originId": name, "name": name, "providerId": "p", "providerType": "AWS"}
    agent.call("disco_add_replace_workloads", entities=[row])
    return {"originIds": [name]}


def ask(agent, delete):
    return re.search(r"^APPROVAL_REQUIRED.*?(http\S+)", agent.error("disco_delete_workloads", **delete))[1]


def states(wicketgate, *options):
    lines = wicketgate("approvals", "list", "--format", "jsonl", *options).splitlines()
    return {each["link"]: each["state"] for each in (json.loads(line) for line in lines if line.startswith("{"))}


def test_the_starters_rule_lets_a_dry_run_pass_and_holds_a_delete_until_it_is_approved(stack, agent, delete):
    agent.call("disco_delete_workloads", **delete, dryRun=True)
    decide(stack, ask(agent, delete))
    assert agent.call("disco_delete_workloads", **delete)["totalDeleted"] == 1


def test_a_request_is_listed_while_it_waits_and_afterwards_only_among_all(stack, agent, wicketgate, delete):
    link = ask(agent, delete)
    assert states(wicketgate)[link] == "waiting"
    assert re.search(rf"waiting  disco_delete_workloads.*cognito:bo.*{link}", wicketgate("approvals", "list"), re.S)
    assert delete["originIds"][0] in wicketgate("approvals", "list", "--format", "jsonl")
    decide(stack, link, approve=False)
    assert link not in states(wicketgate) and states(wicketgate, "--all")[link] == "refused"
    with pytest.raises(OperatorError, match="the request is refused"):
        wicketgate("approvals", "cancel", link)


def test_a_request_that_nobody_decided_in_time_no_longer_waits(stack, agent, wicketgate, delete):
    stack.clock.skipped = -3601
    link = ask(agent, delete)
    assert link not in states(wicketgate) and states(wicketgate, "--all")[link] == "expired"


@pytest.mark.parametrize("form", ["text", "jsonl"])
def test_an_agents_words_cannot_act_on_the_terminal_or_pass_for_a_line(agent, wicketgate, form):
    words = "planted\x1b]0;title\x07\x9b2J\u202e\nwaiting  forged"
    agent.call("vault_prompt_secret_oob", name=f"ci-{form}", promptMessage=words)
    lines = wicketgate("approvals", "list", "--format", form).split("\n")
    assert any("planted" in line for line in lines)
    assert all(line.isprintable() and not line.startswith("waiting  forged") for line in lines)


@pytest.mark.parametrize("approved", [False, True])
def test_a_cancelled_request_is_recorded_and_runs_nothing(stack, agent, wicketgate, delete, approved):
    link = ask(agent, delete)
    token = link.rpartition("/")[2]
    if approved:
        decide(stack, link)
    wicketgate("approvals", "cancel", link if approved else token, "--reason", "Not today")
    record = [each for each in audit_records(stack) if each["action"] == "operator:approvals-cancel"][-1]
    assert (record["targets"], record["reason"]) == ([f"request:{token}"], "Not today")
    assert states(wicketgate, "--all")[link] == "cancelled" and ask(agent, delete) != link


def test_nothing_is_cancelled_unrecorded_or_by_a_wrong_token(stack, agent, wicketgate, delete):
    link = ask(agent, delete)
    for wrong, cause in ((link + "0", "no request's token"), (link[:-16] + "0" * 16, "has no request")):
        with pytest.raises(OperatorError, match=cause):
            wicketgate("approvals", "cancel", wrong)
    fail_table(stack, "audit_log")
    with pytest.raises(OperatorError, match="Nothing was changed"):
        wicketgate("approvals", "cancel", link)
    assert states(wicketgate)[link] == "waiting"


def test_no_added_family_can_take_the_commands_name():
    assert list(check_name("approvals", [])) == ["the name approvals is taken"]


def test_explain_gives_a_callers_rules_alike_for_a_token_and_for_a_subject(stack, wicketgate):
    groups = ["cleaners", "agents", "interns"]
    by_token = wicketgate("explain", "--token", stack.signer.token("bo", None, groups))
    by_subject = wicketgate("explain", "--subject", "bo", *(f"--group={group}" for group in groups))
    for output in (by_token, by_subject):
        assert "Allowed, but rules[0] asks an approver unless dryRun is true\n  disco_delete_" in output
        assert "Refused: rules[1] denies it\n  vault_inject_env\n  vault_run_command" in output
        assert 'rules[3] denies it unless method is "GET" or "POST",\nand rules[2] asks the group security' in output
    assert "rules[2]" not in wicketgate("explain", "--subject", "bo", "--group", "agents")


def grants_in(output):
    return [int(number) for number in re.findall(r"^grants\[(\d+)\]", output, re.MULTILINE)]


def test_explain_lists_who_can_use_a_tool(wicketgate):
    proxy, run = (wicketgate("explain", "--tool", tool) for tool in ("vault_http_proxy", "vault_run_command"))
    assert grants_in(proxy) == [0] and "asks the group security for callers with group interns" in proxy
    assert grants_in(run) == [3] and "also called vault_inject_env" in run and "rules[1] denies it" in run
    assert "Nobody" in wicketgate("explain", "--tool", "calendar_invite")


def test_explain_lists_who_can_use_a_secret_by_its_name_or_handle(wicketgate):
    handle = wicketgate("vault", "put", "ci-deploy", input="an-invented-value").split()[-1]
    for spelling in ("ci-deploy", handle):
        output = wicketgate("explain", "--secret", spelling)
        assert grants_in(output) == [0, 3] and "By agent:exec:http_proxy: vault_http_proxy" in output
    absent = wicketgate("explain", "--secret", "payroll")
    assert grants_in(absent) == [0] and "No vault holds such a secret" in absent


def test_explain_lists_who_can_use_a_calendar(wicketgate):
    team, other = (wicketgate("explain", "--calendar", name) for name in ("team", "other"))
    assert (grants_in(team), grants_in(other)) == ([1], [4])
    assert "calendar_create" in team and "calendar_create" not in other


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--tool", "vault_http_proxi"], "did you mean vault_http_proxy"),
        (["--calendar", "teem"], "did you mean team"),
        (["--secret", "sec_" + "0" * 26], "No vault has that secret"),
        (["--tool", "calendar_read", "--subject", "bo"], "one thing at a time"),
    ],
)
def test_a_question_that_explain_cannot_answer_is_refused(wicketgate, options, cause):
    with pytest.raises(OperatorError, match=cause):
        wicketgate("explain", *options)


@pytest.mark.parametrize(
    ("grant", "rule", "verdict"),
    [
        ({"group": "a"}, {"group": "a"}, "Refused: rules[0] denies it"),
        ({"group": "a"}, {"group": "b"}, "Allowed, but rules[0] denies it for callers with group b"),
        ({"group": "a"}, {"subject": "a"}, "Allowed, but rules[0] denies it for callers with subject a"),
        ({"subject": "a"}, {"subject": "b"}, "Allowed"),
        ({"everyone": True}, {"agent": "ci"}, "Allowed"),
        ({"agent": "ci"}, {"agent": "ci"}, "Refused: rules[0] denies it"),
        ({"agent": "ci"}, {"group": "a"}, "Allowed"),
        ({"agent": "ci"}, {"issuer": "cognito"}, "Allowed"),
    ],
)
def test_a_rule_is_shown_under_a_grant_only_for_the_callers_that_both_cover(grant, rule, verdict):
    tool = "search_entra_applications"
    grants = [each | {"scopes": ["entra:read"]} for each in (grant, {"agent": "ci"})]
    config = Config.parse(
        {"agents": {"ci": {}}, "grants": grants, "rules": [rule | {"tools": [tool], "action": "deny"}]}
    )
    assert list(explain_tool(config, tool))[3].strip() == verdict
