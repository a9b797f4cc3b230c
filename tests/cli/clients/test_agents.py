"""Unattended agents, from wicketgate.toml to the audit log."""

import json

import anyio
import httpx2
import jwt
import pytest

from harness.operator import audit_records
from tests.support import wire
from tests.support.agent import Agent
from wicketgate.config.agents import MOST_AGENTS
from wicketgate.config.loading import parse_config
from wicketgate.errors import OperatorError
from wicketgate.oidc.issuers import trusted_issuers
from wicketgate.settings import AGENT_CLIENTS, Settings
from wicketgate_front.tokens import InvalidToken, TokenVerifier

GRANT = 'grants = [{ agent = "ci", scopes = ["entra:read"] }]\n'


def ask_for_token(credentials, **form):
    login = credentials["client_id"], credentials["client_secret"]
    return httpx2.post(credentials["token_url"], data={"grant_type": "client_credentials", **form}, auth=login).json()


@pytest.fixture(scope="module")
def token(ci):
    return ask_for_token(ci, scope=" ".join(ci["scopes"]))["access_token"]


def actor_of(stack, token):
    with Agent(stack.url, token) as agent:
        agent.call("vault_status")
    return audit_records(stack)[-1]["actor"]


def test_an_agent_signs_in_without_an_audience_and_is_logged_by_name(stack, token):
    assert "aud" not in jwt.decode(token, options={"verify_signature": False})
    assert actor_of(stack, token) == "agent:ci"


def test_reading_credentials_is_recorded_without_the_secret(stack, ci):
    records = audit_records(stack)
    assert any(each["action"] == "operator:agent credentials" and each["targets"] == ["agent:ci"] for each in records)
    assert ci["client_secret"] not in json.dumps(records)


def test_credentials_of_an_undeclared_agent_name_the_declared_ones(operator):
    with pytest.raises(OperatorError, match="did you mean nightly-report"):
        operator("agent", "credentials", "nightly")


def test_the_issuer_refuses_a_wrong_secret_and_a_scope_that_no_grant_gives(stack, ci):
    assert ask_for_token(ci | {"client_secret": "wröng"}) == {"error": "invalid_client"}
    assert ask_for_token(ci, scope=f"{stack.url}/admin:audit:read") == {"error": "invalid_scope"}


def test_grants_to_everyone_a_group_or_another_agent_do_not_cover_an_agent(stack, ci):
    client = ci["client_id"]
    with Agent(stack.url, stack.signer.token(client, groups=["staff"], client_id=client, aud=None)) as agent:
        assert agent.error("vault_admin_audit_logs").startswith("FORBIDDEN")
        assert not [tool for tool in agent.tools() if "entra" in tool.name]


@pytest.mark.parametrize("subject", ["nightly-report", "agent:nightly-report"])
def test_a_person_named_like_an_agent_gets_neither_its_name_nor_its_grants(stack, subject):
    token = stack.signer.token(subject)
    assert actor_of(stack, token) == f"cognito:{subject}"
    with Agent(stack.url, token) as person:
        assert not [tool for tool in person.tools() if "entra" in tool.name]


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"sub": "a-person"}, "not for client credentials"),
        ({"scope": "https://other.example.com/mcp/secrets:read"}, "aud does not name this server"),
        ({"scope": "secrets:read"}, "aud does not name this server"),
        ({"sub": "stranger", "client_id": "stranger"}, "client that is not for this server"),
    ],
)
def test_a_token_that_is_not_quite_an_agents_is_refused(stack, token, claims, reason):
    response = wire.post(stack.url, stack.signer.sign(jwt.decode(token, options={"verify_signature": False}) | claims))
    assert (response.status_code, reason in response.text) == (401, True)


def test_an_agent_is_suspended_by_name(stack, operator, token):
    operator("suspend", "--subject", "agent:ci")
    with Agent(stack.url, token) as agent:
        assert agent.error("vault_status").startswith("SUSPENDED")
        operator("resume", "--subject", "agent:ci")
        agent.call("vault_status")


def test_a_replaced_client_keeps_the_name_and_ends_the_old_tokens(stack, token):
    settings = Settings(stack.settings.config, {**stack.settings.resources, AGENT_CLIENTS: "ci=second"})
    verifier = TokenVerifier(settings, trusted_issuers(settings, stack.clients))
    principal = anyio.run(verifier.verify, stack.signer.client_token("second", ["secrets:read"]))
    assert (principal.caller.id, principal.rights.scopes) == ("agent:ci", {"secrets:read"})
    with pytest.raises(InvalidToken, match="not for this server"):
        anyio.run(verifier.verify, token)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (GRANT + "[agents.cii]", r"no \[agents.ci\] \(did you mean cii"),
        ("[agents.ci]", r"no grant gives \[agents.ci\] a scope"),
        (GRANT.replace("entra", "disco") + "[agents.ci]", "a family that is on"),
        (GRANT.replace("{", "{ everyone = true,") + "[agents.ci]", "agent alone"),
        (GRANT.replace("{", '{ group = "staff",') + "[agents.ci]", "agent alone"),
        (GRANT.replace("{", '{ issuer = "cognito",') + "[agents.ci]", "leave it out"),
        ('grants = [{ issuer = "agent", everyone = true, scopes = ["entra:read"] }]', "must name one of the issuers"),
        ('issuers.agent.url = "https://id.example.com"', "belongs to the agents"),
        (GRANT + 'cognito.enabled = false\nissuers.own.url = "https://id.example.com"\n[agents.ci]', "turned off"),
        ("".join(f"[agents.job{n}]\n" for n in range(MOST_AGENTS + 1)), f"at most {MOST_AGENTS}"),
    ],
)
def test_a_config_that_misdeclares_an_agent_is_refused(text, problem):
    with pytest.raises(OperatorError, match=problem):
        parse_config(text)
