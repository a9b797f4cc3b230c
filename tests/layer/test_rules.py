"""Rules, on tools of three families and of one that exists only here. None of those tools knows of them."""

import json
import re
import secrets
from concurrent.futures import ThreadPoolExecutor

import mcp_types as types
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from moto.sns.models import sns_backends

from harness.approver import Visit, decide
from harness.operator import audit_records, operator_of, table_items
from tests.support import wire
from tests.support.agent import Agent
from tests.support.clock import Clock
from tests.support.ledger import LEDGER
from tests.support.probe import PROBE
from wicketgate.approvals.store import Approvals
from wicketgate.config import Config
from wicketgate.errors import OperatorError
from wicketgate.outbound import Response
from wicketgate.settings import Settings
from wicketgate_cli.local.stack import LocalStack, default_document
from wicketgate_infra.catalogue import build_catalogue
from wicketgate_infra.rule_checks import check_rules

RULES = [
    {"tools": ["disco_delete_*"], "action": "ask", "unless": {"dryRun": [True]}},
    {"tools": ["vault_http_proxy"], "action": "ask", "unless": {"method": ["GET", "HEAD"]}},
    {"tools": ["calendar_create"], "action": "ask", "open_minutes": 240},
    {"tools": ["ledger_add"], "action": "ask", "unless": {"book": ["free"]}},
    {"tools": ["ledger_add"], "action": "deny", "unless": {"padding": [0]}, "description": "No padding."},
    {"tools": ["ledger_add"], "action": "ask", "group": "interns", "approver_group": "security"},
    {"tools": ["ledger_write"], "action": "ask", "requester_may_approve": False},
    {"tools": ["vault_run_command"], "action": "deny"},
    {"tools": ["disco_add_replace_secrets"], "action": "ask"},
    {"tools": ["probe_echo"], "action": "deny", "unless": {"count": [1], "points": {"x": [2, 3]}}},
    {"tools": ["calendar_list"], "action": "ask", "subject": "watched"},
]


@pytest.fixture(scope="module")
def stack():
    clock, sent = Clock(), []

    def adjust(function, clients):
        clients.clock = clock
        if function == "vault":
            clients.resolver = lambda host: ["93.184.216.34"]
            clients.transport = lambda request: sent.append(request) or Response(200, "OK", [], b"")

    document = default_document() | {"rules": RULES, "limits": {"calls_per_minute": 10_000}}
    document["disco"]["allow_secret_values"] = True
    with LocalStack(Config.parse(document), extra_families=[LEDGER, PROBE], adjust_clients=adjust) as running:
        running.clock, running.sent = clock, sent
        yield running


@pytest.fixture(autouse=True)
def present(stack):
    stack.clock.skipped, stack.aws.interceptor = 0, None


@pytest.fixture
def connect(stack):
    opened = []

    def connect(subject=None, groups=(), **options):
        subject = subject or secrets.token_hex(4)
        opened.append(Agent(stack.url, stack.signer.token(subject, None, groups), **options).__enter__())
        opened[-1].subject = subject
        return opened[-1]

    yield connect
    for agent in opened:
        agent.__exit__()


@pytest.fixture
def agent(connect):
    return connect()


@pytest.fixture(scope="module")
def wicketgate(stack, tmp_path_factory):
    return operator_of(stack, tmp_path_factory.mktemp("stack"))


def link_for(agent, tool, /, **arguments):
    error = agent.error(tool, **arguments)
    assert error.startswith("APPROVAL_REQUIRED"), error
    return re.search(r"http\S+", error)[0]


def entries(stack):
    return stack.aws.functions["ledger"].service.entries


def workloads(agent, provider, *names):
    rows = [
        {"originId": provider + name, "name": name, "providerId": provider, "providerType": "AWS"} for name in names
    ]
    agent.call("disco_add_replace_workloads", entities=rows)
    return {"filter": {"providerId": {"eq": provider}}}


@pytest.fixture(params=["delete", "post", "booking", "added family"])
def governed(request, stack, agent, wicketgate):
    """A tool, its arguments, other arguments, and a count of its effects."""
    word = secrets.token_hex(4)
    if request.param == "delete":
        where = workloads(agent, word, "a")
        rows = stack.stand_ins["disco"].rows["workloads"]
        return "disco_delete_workloads", where, {"expectedCount": 1}, lambda: int(f"{word}a" not in rows)
    if request.param == "post":
        wicketgate("vault", "put", word, "--host", "api.example.com", "--method", "POST", input="a-value-to-send")
        post = {"url": f"https://api.example.com/{word}", "method": "POST", "credential": word, "body": "one"}
        return "vault_http_proxy", post, {"body": "two"}, lambda: sum(word in each.target for each in stack.sent)
    if request.param == "booking":
        times = {"calendarId": "team", "startUtc": "2027-03-01T10:00:00Z", "endUtc": "2027-03-01T11:00:00Z"}
        booking = times | {"title": word, "idempotencyKey": word}
        return (
            "calendar_create",
            booking,
            {"title": "other"},
            lambda: str(agent.call("calendar_read", **times)).count(word),
        )
    return "ledger_add", {"text": word}, {"book": "other"}, lambda: entries(stack).count(word)


def test_a_call_waits_and_runs_once_after_approval_as_it_was_asked(stack, agent, connect, governed):
    tool, arguments, change, effects = governed
    link = link_for(agent, tool, **arguments)
    assert link_for(agent, tool, **arguments) == link
    decide(stack, link)
    assert link != link_for(agent, tool, **arguments | change) and link != link_for(connect(), tool, **arguments)
    assert effects() == 0
    agent.call(tool, **arguments)
    assert audit_records(stack)[-1]["approver"] == "cognito:dev"
    assert link != link_for(agent, tool, **arguments | {"idempotencyKey": "another"}) and effects() == 1


def test_a_refused_call_never_runs(stack, agent, governed):
    tool, arguments, _, effects = governed
    decide(stack, link_for(agent, tool, **arguments), approve=False)
    assert agent.error(tool, **arguments).startswith("REQUEST_DENIED") and effects() == 0


def test_an_approval_does_not_outlive_a_suspension_or_the_config(stack, agent, wicketgate, governed):
    tool, arguments, _, effects = governed
    decide(stack, link_for(agent, tool, **arguments))
    wicketgate("suspend", "--subject", agent.subject)
    assert agent.error(tool, **arguments).startswith("SUSPENDED")
    wicketgate("resume", "--subject", agent.subject)
    decide(stack, link_for(agent, tool, **arguments))

    before, family = stack.settings, tool.partition("_")[0]
    running, limits = stack.aws.functions[family], before.config.limits.model_copy(update={"calls_per_minute": 9})
    stack.settings = Settings.of(before.config.model_copy(update={"limits": limits}), before.resources)
    stack.restart(family)
    try:
        link_for(agent, tool, **arguments)
    finally:
        stack.settings, stack.aws.functions[family] = before, running
    assert effects() == 0


def test_twenty_racing_calls_make_one_request_and_twenty_repeats_one_effect(stack, agent):
    with ThreadPoolExecutor(20) as pool:
        (link,) = set(pool.map(lambda _: link_for(agent, "ledger_add", text="raced"), range(20)))
        decide(stack, link)
        results = list(pool.map(lambda _: agent.result("ledger_add", {"text": "raced"}), range(20)))
    assert sum(not result.is_error for result in results) == entries(stack).count("raced") == 1


def test_asking_frees_the_key_and_a_retry_of_the_approved_call_is_replayed_unasked(stack, agent):
    decide(stack, link_for(agent, "ledger_add", text="keyed", idempotencyKey="first"))
    answers = [agent.call("ledger_add", text="keyed", idempotencyKey="second") for _ in range(2)]
    assert [answer["replayed"] for answer in answers] == [False, True] and entries(stack).count("keyed") == 1


def test_a_rule_that_denies_also_stops_a_replay(stack, agent):
    call = {"text": "a", "book": "free", "idempotencyKey": "key"}
    agent.call("ledger_add", **call)
    ledger = stack.aws.functions["ledger"]
    denying = {"0": {"tools": ["ledger_add"], "action": "deny"}}
    stack.aws.functions["ledger"] = lambda event, context: ledger(event | {"rules": denying})
    try:
        assert agent.error("ledger_add", **call).startswith("RULE_DENIED")
    finally:
        stack.aws.functions["ledger"] = ledger


def test_deny_beats_ask_says_what_it_would_allow_and_covers_an_alias(stack, agent):
    error = agent.error("ledger_add", text="a", padding=1)
    assert error == "RULE_DENIED: Nothing ran. A rule forbids this call, unless padding is 0. No padding."
    assert audit_records(stack)[-1]["rules"] == [4]
    for tool in ("vault_run_command", "vault_inject_env"):
        assert agent.error(tool, command="verify-webhook", args=["YQ==", "0" * 64]).startswith("RULE_DENIED")


def test_nobody_is_asked_about_a_call_that_would_fail(stack, agent):
    before = len(Approvals(stack.settings, stack.clients).everyones())
    assert agent.error("vault_http_proxy", url="https://a.example/", method="POST", credential="no").startswith("NOT_F")
    assert agent.error("disco_delete_workloads", **workloads(agent, "few", "a"), expectedCount=2).startswith(
        "COUNT_NOT"
    )
    assert agent.error("ledger_add", text="x" * 300_000).startswith("TOO_LARGE")
    assert len(Approvals(stack.settings, stack.clients).everyones()) == before


def test_a_read_can_be_asked_about_and_a_rule_covers_only_the_callers_that_it_selects(stack, agent, connect):
    agent.call("calendar_list")
    watched = connect("watched")
    decide(stack, link_for(watched, "calendar_list"))
    assert watched.call("calendar_list")["calendars"]


def test_rows_that_start_to_match_after_the_request_are_not_deleted(stack, agent):
    where = workloads(agent, "growing", "shown")
    link = link_for(agent, "disco_delete_workloads", **where)
    assert "growingshown" in Visit(link).page.text
    workloads(agent, "growing", "later")
    decide(stack, link)
    assert agent.call("disco_delete_workloads", **where)["totalDeleted"] == 1
    assert [row["name"] for row in agent.call("disco_query_workloads", **where)["items"]] == ["later"]


def test_an_approval_ends_when_the_secret_that_it_uses_changes(stack, agent, wicketgate):
    put = ("vault", "put", "moving", "--host", "api.example.com", "--method", "POST")
    post = {"url": "https://api.example.com/", "method": "POST", "credential": "moving"}
    wicketgate(*put, input="the-first-value")
    decide(stack, link := link_for(agent, "vault_http_proxy", **post))
    wicketgate(*put, input="the-second-value")
    assert link_for(agent, "vault_http_proxy", **post) != link


def test_a_request_waits_an_hour_and_its_approval_lasts_fifteen_minutes(stack, agent):
    lapsing, used, late = (link_for(agent, "ledger_add", text=text) for text in ("lapsing", "used", "late"))
    stack.clock.advance(59 * 60)
    decide(stack, used)
    stack.clock.advance(1)
    decide(stack, late)
    stack.clock.advance(14 * 60)
    agent.call("ledger_add", text="used")
    stack.clock.advance(61)
    assert link_for(agent, "ledger_add", text="late") != late
    assert link_for(agent, "ledger_add", text="lapsing") != lapsing


def test_an_approver_must_satisfy_every_rule_that_asks_and_may_be_barred_as_the_requester(stack, connect):
    assert Visit(link_for(connect(groups=["interns"]), "ledger_add", text="a")).page.status_code == 403
    own, others = (link_for(connect(who), "ledger_write", text="a", idempotencyKey="k") for who in ("dev", None))
    assert Visit(own).page.status_code == 403
    decide(stack, others)


@pytest.mark.parametrize(
    ("old", "new"), [("harmful", "harmless"), ('"approver_groups":[null,"security"]', '"approver_groups":[null]')]
)
def test_a_request_that_was_edited_in_the_table_is_not_honoured(stack, connect, old, new):
    agent = connect(groups=["interns"] if "groups" in old else [])
    link = link_for(agent, "ledger_add", text="harmful")
    table = Approvals(stack.settings, stack.clients).table
    (item,) = (item for item in table.scan() if link.endswith(item["sk"]))
    table.put(item | {"body": item["body"].replace(old, new)})
    decide(stack, link)
    assert agent.error("ledger_add", text="harmful").startswith("APPROVAL_INVALID")


def test_a_secret_argument_is_stored_only_as_a_digest_that_still_binds(stack, agent):
    def push(value):
        row = {"originId": "s", "name": "s", "providerId": "p", "providerType": "AWS", "secretValue": value}
        return {"entities": [row]}

    link = link_for(agent, "disco_add_replace_secrets", **push("hunter2-hunter2"))
    assert "secret, digest" in Visit(link).page.text and "hunter2" not in str(table_items(stack, "approvals"))
    decide(stack, link)
    assert link_for(agent, "disco_add_replace_secrets", **push("another")) != link
    assert agent.call("disco_add_replace_secrets", **push("hunter2-hunter2"))["totalProcessed"] == 1


def messages(stack):
    arn = stack.settings.resources["request_topic"]
    *_, region, account, _ = arn.split(":")
    return [
        f"{subject} {text}" for _, text, subject, *_ in sns_backends[account][region].topics[arn].sent_notifications
    ]


def test_a_flood_opens_twenty_requests_and_sends_five_messages_without_the_agents_words(stack, agent):
    with ThreadPoolExecutor(12) as pool:
        errors = list(pool.map(lambda number: agent.error("ledger_add", text=f"URGENT {number}"), range(24)))
    codes = [error.partition(":")[0] for error in errors]
    assert (codes.count("APPROVAL_REQUIRED"), codes.count("TOO_MANY_REQUESTS")) == (20, 4)
    told = [text for text in messages(stack) if f"cognito:{agent.subject}" in text]
    assert len(told) == 5 and sum("only in the inbox" in text for text in told) == 1
    assert all("ledger_add" in text and "/console/requests/ask." in text and "URGENT" not in text for text in told)


def test_a_client_that_opens_links_finishes_the_call_and_one_that_declines_cancels_it(stack, connect):
    def answering(action):
        async def answer(context, params):
            if action == "accept":
                decide(stack, params.url)
            return types.ElicitResult(action=action)

        return connect(elicitation_callback=answer)

    assert answering("accept").call("ledger_add", text="opened")["number"]
    declining = answering("decline")
    assert "cancelled" in declining.error("ledger_add", text="declined")
    assert "cancelled" in declining.error("vault_prompt_secret_oob", name="declined")
    cases = Approvals(stack.settings, stack.clients).everyones()
    assert [case.state for case in cases if case.request.requester.endswith(declining.subject)] == ["cancelled"] * 2


def test_the_state_of_another_request_is_refused(stack, agent):
    token = stack.signer.token(agent.subject, None, ())
    by_rule, by_vault = (
        link_for(agent, "ledger_add", text="one"),
        agent.call("vault_prompt_secret_oob", name="one")["url"],
    )
    for link, tool, arguments in (
        (by_rule, "ledger_add", {"text": "two"}),
        (by_vault, "vault_prompt_secret_oob", {"name": "two"}),
    ):
        reply = wire.post(
            stack.url, token, "tools/call", name=tool, arguments=arguments, requestState=link.rpartition("/")[2]
        )
        assert wire.text_of(reply).startswith("APPROVAL_INVALID")


def test_a_call_that_no_rule_applies_to_makes_only_the_usual_aws_requests(stack, agent):
    seen = []
    agent.call("ledger_add", text="warm", book="free")
    stack.aws.interceptor = lambda request, serve: seen.append((request.principal, request.service)) or serve()
    agent.call("ledger_add", text="a", book="free")
    # Suspensions, the rate, the intent and the outcome.
    assert sorted(seen) == [("front", "dynamodb")] * 4 + [("front", "lambda")]


def spellings(value):
    """As JSON text, the ways in which a client could send a value, or try to."""
    text = json.dumps(value)
    return st.sampled_from(
        [
            text,
            text,
            text,
            json.dumps(text),
            "null",
            "true",
            '""',
            f"[{text}]",
            *([f"{text}.0"] if isinstance(value, int) else []),
        ]
    )


POINTS = st.lists(st.integers(1, 3).map(lambda x: {"x": x}), max_size=2)
MEMBERS = st.tuples(
    st.sampled_from(['"count"', '"\\u0063ount"', '"Count"']), st.integers(0, 1).flatmap(spellings)
) | st.tuples(st.just('"points"'), POINTS.flatmap(spellings))


def test_no_spelling_of_the_arguments_gets_past_a_rule(stack):
    headers, ran = wire.headers(stack.signer.token("speller"), "tools/call", "probe_echo"), []

    @settings(max_examples=120)
    @given(st.lists(MEMBERS, max_size=3), st.booleans(), st.booleans())
    def attempt(members, starts_allowed, as_text):
        allowed = [('"count"', "1"), ('"points"', '[{"x": 2}]')] if starts_allowed else []
        arguments = "{" + ",".join(f"{name}:{value}" for name, value in [*allowed, *members]) + "}"
        message = json.dumps(wire.message("tools/call", name="probe_echo", arguments="ARGUMENTS"))
        body = message.replace('"ARGUMENTS"', json.dumps(arguments) if as_text else arguments)
        result = wire.http.post(stack.url, content=body, headers=headers).json()["result"]
        ran.append(not result.get("isError"))
        if ran[-1]:
            used = result["structuredContent"]["arguments"]
            assert used["count"] == 1 and used["points"] and all(point["x"] in (2, 3) for point in used["points"])

    attempt()
    assert 10 < sum(ran) < len(ran) - 10


def checked(*rules, **sections):
    config = Config.parse(default_document() | {"rules": rules} | sections)
    return check_rules(config, build_catalogue(config.functions))


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"tools": ["disco_delet_workloads"]}, "matches no tool.*did you mean disco_delete_workloads"),
        ({"tools": ["disco_*"], "unless": {"dryRun": [True]}}, "dryRun is no argument of disco_add_replace"),
        ({"tools": ["disco_delete_*"], "unless": {"dryRun": ["true"]}}, "can never be"),
        ({"tools": ["vault_http_proxy"], "unless": {"method": ["get"]}}, "can never be"),
        ({"tools": ["disco_delete_*"], "unless": {"filter": {"providerID": {"eq": ["a"]}}}}, "is no argument"),
    ],
)
def test_a_rule_that_would_do_less_than_it_says_is_refused(rule, cause):
    with pytest.raises(OperatorError, match=cause):
        checked({"action": "ask"} | rule)


def test_each_grant_that_reaches_a_tool_outside_its_rule_is_named():
    grants = [
        {"group": group, "scopes": [scope]}
        for group, scope in (("a", "disco:delete"), ("b", "disco:delete"), ("c", "disco:read"))
    ]
    rule = {
        "tools": ["disco_delete_*"],
        "action": "deny",
        "group": "a",
        "unless": {"filter": {"providerId": {"eq": ["p"]}}},
    }
    (warning,) = checked(rule, grants=grants)
    assert warning.startswith("grants[1] reaches the tools of rules[0]")


def test_a_requester_can_be_barred_only_where_the_console_would_recognise_them():
    grants = [{"issuer": "okta", "everyone": True, "scopes": ["disco:delete"]}]
    with pytest.raises(OperatorError, match="cannot recognise a requester"):
        rule = {"tools": ["disco_delete_*"], "action": "ask", "requester_may_approve": False}
        checked(rule, grants=grants, issuers={"okta": {"url": "https://example.okta.com"}})


def test_a_rule_that_asks_brings_the_console_without_a_key_for_typed_values():
    config = Config.parse({"rules": [{"tools": ["search_entra_applications"], "action": "ask"}]})
    assert "console" in [function.name for function in config.functions]
    assert {"approvals", "request_topic", "entry_key"} & {each.name for each in config.resources} == {
        "approvals",
        "request_topic",
    }


def test_a_suspension_ends_the_vaults_own_requests_too_and_lifts_no_refusal(stack, agent, wicketgate):
    secret = agent.call("vault_generate_and_store_secret", name=agent.subject)["id"]
    decide(stack, link := agent.call("vault_delete_secret", secretId=secret)["url"])
    decide(stack, link_for(agent, "ledger_add", text="refused"), approve=False)
    for command in ("suspend", "resume"):
        wicketgate(command, "--subject", agent.subject)

    assert agent.error("vault_confirm_action", confirmationToken=link.rpartition("/")[2]).startswith("REQUEST_CLOSED")
    assert agent.call("vault_delete_secret", secretId=secret)["url"] != link
    assert agent.error("ledger_add", text="refused").startswith("REQUEST_DENIED")


@pytest.mark.parametrize("suspended_as", ["{}", "cognito:{}@example.com"])
def test_an_approval_does_not_outlive_a_suspension_of_its_approver(stack, agent, wicketgate, monkeypatch, suspended_as):
    stack.issuer.approvers.add(name := secrets.token_hex(4))
    monkeypatch.setattr(stack.issuer, "id_token_claims", {"email": f"{name}@example.com"})
    secret = agent.call("vault_generate_and_store_secret", name=name)["id"]
    deletion = agent.call("vault_delete_secret", secretId=secret)["url"]
    for link in (deletion, link_for(agent, "ledger_add", text=name)):
        decide(stack, link, user=name)
    stack.issuer.id_token_claims = {}

    for command in ("suspend", "resume"):
        wicketgate(command, "--subject", suspended_as.format(name))
        assert "suspension" in agent.error("vault_confirm_action", confirmationToken=deletion.rpartition("/")[2])
        again = link_for(agent, "ledger_add", text=name)
    assert "approver has been suspended" in Visit(deletion).page.text
    decide(stack, again, user=name)
    agent.call("ledger_add", text=name)
    assert entries(stack).count(name) == 1


def test_arguments_that_differ_do_not_look_the_same(stack, agent):
    def shown(tool, **arguments):
        case = Approvals(stack.settings, stack.clients).get(link_for(agent, tool, **arguments).rpartition("/")[2])
        return {row.label: row.texts[0] for row in case.request.description.panels[-1].rows}

    texts = [shown("ledger_add", text=text)["text"] for text in ("", '""', "null", "12", "plain")]
    assert texts == ['""', r'"\"\""', '"null"', '"12"', "plain"]
    where = workloads(agent, agent.subject, "a")
    assert "expectedCount" not in shown("disco_delete_workloads", **where)
    assert shown("ledger_add", text="a", shelf=None)["shelf"] == "null"
