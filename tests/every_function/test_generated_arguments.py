"""Every tool, with arguments generated from its schema. FUZZ_ROUNDS makes the run longer."""

import json
import os
import random
import re

import jsonschema
import pytest

from harness.operator import operator_of
from tests.every_function.generating import nearly, valid
from tests.support.agent import Agent
from tests.support.everything import FAMILIES, default_config
from wicketgate.outbound import Response
from wicketgate_cli.local.stack import LocalStack
from wicketgate_entra.operator import invented_data
from wicketgate_infra.catalogue import build_catalogue

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "10"))
TOOLS = {entry["listing"]["name"]: entry for entry in build_catalogue(FAMILIES)}
CRASHES = {*(code for code, kind in default_config().error_kinds.items() if kind == "fault"), "OUTCOME_UNKNOWN"}


@pytest.fixture(scope="module")
def stack():
    def never_connect(function, clients):
        if function == "vault":
            clients.resolver = lambda host: ["93.184.216.34"]
            clients.transport = lambda request: Response(200, "OK", [], repr(request.headers).encode())

    config = default_config("limits.calls_per_minute = 1_000_000")
    with LocalStack(config, adjust_clients=never_connect) as running:
        yield running


@pytest.fixture(scope="module")
def handle(stack, tmp_path_factory):
    policy = ["--host", "api.example.com", "--method", "GET", "--method", "POST", "--command", "verify-webhook"]
    wicketgate = operator_of(stack, tmp_path_factory.mktemp("stack"))
    return wicketgate("vault", "put", "usable", *policy, "--allow-reveal", input="an-invented-value").split()[-1]


def known_values(stack, agent, handle, tool):
    secret_id, shas = handle[8:-2], [commit.sha for commit in stack.stand_ins["entra"].commits]
    times = {"startUtc": ["2027-03-01T09:00:00Z", "2027-03-01T09:30:00+01:00"], "endUtc": ["2027-03-02T00:00:00Z"]}
    known = times | {
        "app_id": [invented_data.CLI],
        "app_name": ["Example Chat"],
        "base_ref": shas[1:],
        "head_ref": shas[:1],
        "scope": ["User.Read"],
        "resource": ["graph"],
        "query": ["example"],
        "additionalData": ['{"a": [1]}', "[]"],
        "originIds": [["a", "b"]],
        "secretId": [secret_id],
        "hosts": [["api.example.com"]],
        "url": ["https://api.example.com/a?b=c"],
        "headers": [{"Authorization": f"Bearer {handle}"}],
        "password": [handle],
        "command": ["verify-webhook"],
        "args": [["e30=", "a" * 64]],
        "env": [{"WEBHOOK_SECRET": handle}],
        "calendarId": ["team"],
        "calendarIds": [["team"]],
        "timeZone": ["Europe/Berlin", "Pacific/Apia"],
        "workStart": ["00:00"],
        "workEnd": ["24:00"],
        "attendees": [["ana@example.com"]],
        "since": ["2020-01-01"],
        "until": ["2040-01-01T00:00:00Z"],
    }
    if tool == "vault_admin_audit_logs":
        known["cursor"] = ["2040-01-01T00", "0000-99-99T99", "2027-01-01T00:00:00.000Z|x|y"]
    if tool == "calendar_invite":
        first = {name: values[0] for name, values in times.items()}
        event = agent.call("calendar_create", calendarId="team", title="t", idempotencyKey="k", **first)
        known |= {name: [event[name]] for name in ("eventId", "etag")}
    if tool == "vault_revoke_lease":
        known["leaseId"] = [agent.call("vault_lease_secret", secretId=secret_id)["leaseId"]]
    if tool == "vault_confirm_action":
        known["confirmationToken"] = [agent.call("vault_delete_secret", secretId=secret_id)["confirmationToken"]]
    return known


@pytest.mark.parametrize("tool", TOOLS)
def test_no_arguments_crash_a_tool_and_every_success_fits_its_schema(stack, handle, tool):
    chance, schema = random.Random(tool), TOOLS[tool]["arguments"]
    takes, gives = map(jsonschema.Draft202012Validator, (schema, TOOLS[tool]["listing"]["outputSchema"]))
    successes, refusals = [], []
    with Agent(stack.url, stack.signer.token(tool)) as agent:
        known = known_values(stack, agent, handle, tool)

        def attempt(arguments):
            result = agent.result(tool, arguments)
            text = result.content[0].text
            if result.is_error:
                assert re.match(r"[A-Z_]+: ", text) and text.partition(":")[0] not in CRASHES, (arguments, text)
                refusals.append(arguments)
            else:
                gives.validate(result.structured_content)
                assert json.loads(text) == result.structured_content
                successes.append(arguments)
            assert "an-invented-value" not in text

        for rounds in range(1, 20 * ROUNDS):
            takes.validate(arguments := valid(schema, chance, known))
            attempt(arguments)
            # From what has worked, so that the one mistake is all that stands in the way.
            attempt(nearly(chance.choice(successes or [arguments]), chance))
            if rounds >= ROUNDS and successes:
                break

    assert successes and refusals
