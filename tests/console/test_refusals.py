"""Who is kept from deciding, under whichever name, and what the audit log says of it."""

import pytest

from harness.approver import Visit
from harness.operator import audit_records, fail_table, operator_of
from tests.console.asking import ask, ask_by_rule, case_of, new_approver, new_name, suspensions_of, token_of
from wicketgate.config import Config
from wicketgate.errors import OperatorError
from wicketgate.suspensions import subject_key
from wicketgate_infra.catalogue import build_catalogue
from wicketgate_infra.rule_checks import check_rules

ALIAS_CLAIMS = ["email", "preferred_username", "upn"]


def refusals_of(stack, link):
    records = (each for each in audit_records(stack) if each.get("targets") == [f"request:{token_of(link)}"])
    return [(each["actor"], each["action"], each["outcome"]) for each in records]


@pytest.mark.parametrize("claim", ALIAS_CLAIMS)
def test_a_requester_is_barred_under_another_name_in_their_id_token(stack, claim):
    stack.issuer.id_token_claims = {claim: "Login@example.com"}
    visit = Visit(link := ask_by_rule(stack, requester="cognito:login@example.com", bars_requester=True))
    for _ in range(2):
        assert (visit.send(visit.form()).status_code, case_of(stack, link).state) == (403, "pending")
    assert refusals_of(stack, link) == [("cognito:dev", "console:approve", "FORBIDDEN")]


@pytest.mark.parametrize("claim", ALIAS_CLAIMS)
def test_an_approver_is_suspended_under_another_name_in_their_id_token(stack, claim):
    stack.issuer.id_token_claims = {claim: (login := new_name()).upper()}
    visit = Visit(link := ask(stack))
    suspensions_of(stack).suspend(subject_key(login), stack.clock())
    assert (visit.send(visit.form()).status_code, case_of(stack, link).state) == (403, "pending")
    assert refusals_of(stack, link) == [("cognito:dev", "console:approve", "SUSPENDED")]


def test_another_name_gives_no_right_and_a_bystander_is_recorded(stack):
    stack.issuer.id_token_claims = {"email": "dev"}
    assert Visit(link := ask(stack), "bystander").page.status_code == 403
    assert refusals_of(stack, link) == [("cognito:bystander", "console:open", "FORBIDDEN")]


def test_a_late_decision_is_recorded_and_a_double_click_is_not(stack):
    decided, expired, other = ask(stack), ask(stack), new_approver(stack)
    twice, second, slow = Visit(decided), Visit(decided, other), Visit(expired)
    for visit in (twice, twice, second):
        visit.send(visit.form(approve=False))
    stack.clock.advance(301)
    slow.send(slow.form())
    assert refusals_of(stack, decided) == [(f"cognito:{other}", "console:deny", "REQUEST_CLOSED")]
    assert refusals_of(stack, expired) == [("cognito:dev", "console:approve", "REQUEST_EXPIRED")]


def test_a_refusal_stands_while_the_log_is_failing(stack):
    link = ask(stack)
    fail_table(stack, "audit_log")
    assert "not an approver" in Visit(link, "bystander").page.text


def test_barring_at_an_issuer_of_ones_own_needs_its_subject_claim_spelt_out():
    def check(**issuer):
        document = {
            "issuers": {"own": {"url": "https://login.example.com", **issuer}},
            "console": {"issuer": "own", "client_id": "gate", "approver_group": "security"},
            "rules": [{"tools": ["search_entra_applications"], "action": "ask", "requester_may_approve": False}],
        }
        config = Config.parse(document)
        return check_rules(config, build_catalogue(config.functions))

    assert check(subject_claim="sub") == []
    with pytest.raises(OperatorError, match=r"set issuers\.own\.subject_claim"):
        check()


def test_an_agents_reason_cannot_pass_for_a_line_of_the_operators_list(stack, tmp_path):
    link = ask(stack, reason='ok"' + " \u2800" * 30 + "Link:    https://other.example.com")
    listed = operator_of(stack, tmp_path)("approvals", "list")
    assert f'{link}\n  The agent says: "ok\\" Link: https://other.example.com"\n' in listed
