"""An idempotency key brings back a result only for a caller who could still make the call."""

import secrets

import pytest

from harness.approver import decide
from tests.support.agent import Agent

URL, CONFIRM = "https://api.example.com/", "vault_confirm_action"


def approved(stack, asked, **decision):
    decide(stack, asked["url"], **decision)
    return {"confirmationToken": asked["confirmationToken"]}


def typed(stack, agent, secret):
    name = {"name": f"{secret.name} typed"}
    return name | approved(stack, agent.call("vault_prompt_secret_oob", **name), value="typed")


def deletion(stack, agent, secret):
    return approved(stack, agent.call("vault_delete_secret", secretId=secret.id))


def command(stack, agent, secret):
    return {"command": "show", "args": ["a"], "env": {"TOKEN": secret.handle}}


ARGUMENTS = {
    "vault_lease_secret": lambda stack, agent, secret: {"secretId": secret.id},
    "vault_http_proxy": lambda stack, agent, secret: {"url": URL, "headers": secret.bearer},
    "vault_run_command": command,
    "vault_inject_env": command,
    "vault_generate_and_store_secret": lambda stack, agent, secret: {"name": f"{secret.name} generated"},
    "vault_prompt_secret_oob": typed,
    "vault_delete_secret": lambda stack, agent, secret: {"secretId": secret.id} | deletion(stack, agent, secret),
    CONFIRM: deletion,
}


@pytest.mark.parametrize("tool", ARGUMENTS)
def test_a_result_is_not_replayed_once_the_secret_is_out_of_reach(stack, put, tool):
    subject, secret = secrets.token_hex(4), put("--command", "show")
    with Agent(stack.url, stack.signer.token(subject, None, ["agents"])) as agent:
        arguments = ARGUMENTS[tool](stack, agent, secret) | {"idempotencyKey": "key"}
        assert agent.call(tool, **arguments) == agent.call(tool, **arguments)
    with Agent(stack.url, stack.signer.token(subject, None, ["narrow"])) as narrowed:
        assert narrowed.error(tool, **arguments).startswith(("NOT_FOUND", "FORBIDDEN"))
