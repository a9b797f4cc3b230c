"""Agents in the synthesized stack."""

import json
import re

import pytest

from tests.support.templates import Synthesized, complete_config, new_app, text
from wicketgate.config import Config
from wicketgate.config.agents import MOST_AGENTS
from wicketgate.config.base import THIS_MACHINE
from wicketgate.oidc.redirects import TERMINAL_REDIRECT

NAMES = [f"job{number:02}".ljust(40, "x") for number in range(MOST_AGENTS)]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """Every family, and as many agents with as long names as are allowed."""
    folder = tmp_path_factory.mktemp("synth")
    app = new_app(folder)
    from aws_cdk import Environment

    from wicketgate_infra.stack import EMULATOR_ACCOUNT, WicketgateStack

    document = complete_config().document(THIS_MACHINE)
    document["agents"] = {name: {} for name in NAMES} | {NAMES[1]: {"generation": 7}}
    document["grants"] += [{"agent": name, "scopes": ["entra:read"]} for name in NAMES]
    WicketgateStack(app, "Wicketgate", env=Environment(account=EMULATOR_ACCOUNT), config=Config.parse(document))
    app.synth()
    return Synthesized(folder / "Wicketgate.template.json")


def test_an_agents_client_has_a_secret_one_flow_and_only_its_granted_scopes(template):
    client = template.one("Cognito::UserPoolClient", f"PoolUsersAgent{NAMES[0]}")
    assert (client["GenerateSecret"], client["AllowedOAuthFlows"]) == (True, ["client_credentials"])
    assert client["ExplicitAuthFlows"] == ["ALLOW_REFRESH_TOKEN_AUTH"]
    assert [text(scope).partition(">")[2] for scope in client["AllowedOAuthScopes"]] == ["/entra:read"]


def test_the_generation_is_in_the_logical_id_so_that_raising_it_replaces_the_client(template):
    assert template.name("Cognito::UserPoolClient", f"PoolUsersAgent{NAMES[1]}7") in template.output("agent_clients")


def test_no_secret_is_read_into_the_template(template):
    assert not re.search("ClientSecret|Custom::", json.dumps(template.template))
    assert template.output("agent_token_url").endswith(".amazoncognito.com/oauth2/token")


def test_the_most_agents_fit_in_the_fronts_environment(template):
    variables = template.resource("front")["Properties"]["Environment"]["Variables"]
    assert all(f"{name}=<" in text(variables["WICKETGATE_AGENT_CLIENTS"]) for name in NAMES)

    def at_its_longest(reference):
        # A Cognito client ID has 26 characters, and a Lambda function's ARN at most 140.
        return "x" * (26 if reference[0].startswith("<PoolUsersAgent") else 140)

    resolved = {name: re.sub("<[^>]+>", at_its_longest, text(value)) for name, value in variables.items()}
    assert len(json.dumps(resolved)) < 4096


def test_the_pool_lets_the_terminal_client_sign_in(template):
    assert TERMINAL_REDIRECT in template.one("Cognito::UserPoolClient", "PoolUsersAgents")["CallbackURLs"]
