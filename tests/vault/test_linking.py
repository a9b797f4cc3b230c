"""Secrets that stay in Secrets Manager."""

import itertools
import json
import re
import secrets
from types import SimpleNamespace

import pytest
import werkzeug
from moto.core import DEFAULT_ACCOUNT_ID
from moto.secretsmanager.models import secretsmanager_backends

from harness.approver import Visit, decide
from harness.operator import audit_records, table_items
from tests.support.clock import Clock
from tests.support.templates import Synthesized, logical_id, new_app, text
from tests.vault.conftest import CONFIG, Internet
from wicketgate.config import Config
from wicketgate.errors import OperatorError
from wicketgate.ids import new_id
from wicketgate.outbound import Response
from wicketgate.settings import variable_name
from wicketgate_cli.local.aws import aws_error
from wicketgate_cli.local.aws_clients import REGION
from wicketgate_cli.local.stack import LocalStack
from wicketgate_vault.policy import Policy
from wicketgate_vault.store.links import Link
from wicketgate_vault.store.secrets import Metadata, SecretStore

READ, CONFIRM = "secretsmanager:GetSecretValue", "vault_confirm_action"
KEY = f"arn:aws:kms:{REGION}:{DEFAULT_ACCOUNT_ID}:key/0a1b2c3d"
UNLISTED = f"arn:aws:secretsmanager:{REGION}:{DEFAULT_ACCOUNT_ID}:secret:unlisted-AbCdEf"


def empty_source(name):
    """Straight in moto, because the config must list it before there is a stack."""
    backend = secretsmanager_backends[DEFAULT_ACCOUNT_ID][REGION]
    unset = ("secret_string", "secret_binary", "description", "tags", "kms_key_id", "client_request_token")
    made = backend.create_secret(name=name, replica_regions=[], force_overwrite=False, **dict.fromkeys(unset))
    return made["ARN"]


@pytest.fixture(scope="module")
def config():
    arns = [empty_source(f"prod/{secrets.token_hex(4)}") for _ in range(24)]
    partial = empty_source(f"prod/{secrets.token_hex(4)}-github")[:-7]
    vaults = CONFIG["vaults"] | {"default": {"links": [*arns, partial], "link_keys": [KEY]}}
    return Config.parse(CONFIG | {"vaults": vaults, "entra": {"enabled": True, "github_token": True}})


@pytest.fixture(scope="module")
def template(config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cdk")
    app = new_app(folder)
    from aws_cdk import Validations
    from cdk_nag import AwsSolutionsChecks

    from wicketgate_infra.stack import WicketgateStack

    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    WicketgateStack(app, "Linked", config=config)
    app.synth()
    return Synthesized(folder / "Linked.template.json")


def statements(template, action):
    role = {"Ref": logical_id(template.role("vault"))}
    (policy,) = (policy for policy in template.all("IAM::Policy").values() if role in policy["Roles"])
    return [each for each in policy["PolicyDocument"]["Statement"] if action in str(each["Action"])]


@pytest.fixture(scope="module")
def stack(config, template, call_log):
    (allowed,) = (each for each in statements(template, READ) if each["Effect"] == "Allow")
    call_log.also_allowed |= {("vault", READ, arn) for arn in allowed["Resource"]}
    internet, clock = Internet(), Clock()

    def adjust(function, clients):
        if function in ("vault", "operator"):
            clients.clock, clients.resolver, clients.transport = clock, internet.resolve, internet

    with LocalStack(config, adjust_clients=adjust) as running:
        running.internet, running.clock = internet, clock
        yield running


@pytest.fixture(scope="module")
def link(stack, config, wicketgate):
    unused, manager = iter(config.vaults["default"].links), stack.clients.aws("secretsmanager")

    def make(value, *options):
        arn, name = next(unused), f"link-{secrets.token_hex(4)}"

        def rotate(value):
            member = "SecretBinary" if isinstance(value, bytes) else "SecretString"
            return manager.put_secret_value(SecretId=arn, **{member: value})["VersionId"]

        version = value is not None and rotate(value)
        handle = wicketgate("vault", "link", name, arn, "--host", "api.example.com", *options).split()[-1]
        return SimpleNamespace(name=name, arn=arn, handle=handle, id=handle[8:-2], version=version, rotate=rotate)

    return make


def use(stack, agent, handle):
    """What the host received, or the error."""
    result = agent.result("vault_http_proxy", {"url": "https://api.example.com/", "credential": handle})
    if result.is_error:
        return result.content[0].text
    return stack.internet.sent.pop().headers["authorization"].removeprefix("Bearer ")


def test_the_role_reads_exactly_the_listed_secrets_and_is_denied_the_stacks_own(template, config):
    arns = list(config.vaults["default"].links)
    reads = {each["Effect"]: each for each in statements(template, "secretsmanager:")}
    assert reads["Allow"] == {"Effect": "Allow", "Action": READ, "Resource": sorted(arns)}
    assert (reads["Deny"]["Action"], text(reads["Deny"]["Resource"])) == (READ, template.arn("github_token"))
    told = template.resource("vault")["Properties"]["Environment"]["Variables"]
    assert text(told[variable_name("github_token")]) == template.arn("github_token")
    (decrypts,) = (each for each in statements(template, "kms:Decrypt") if each["Resource"] == KEY)
    conditions = decrypts["Condition"]["StringEquals"]
    assert text(conditions["kms:ViaService"]) == "secretsmanager.<AWS::Region>.amazonaws.com"
    assert conditions["kms:EncryptionContext:SecretARN"] == arns


@pytest.mark.parametrize(
    "vault",
    [
        {"links": [UNLISTED[:-6] + "*"]},
        {"links": [UNLISTED[:-6] + "??????"]},
        {"links": [UNLISTED[:-7]]},
        {"links": ["prod/github"]},
        {"links": [UNLISTED], "link_keys": [KEY.replace("key/", "alias/")]},
        {"link_keys": [KEY]},
    ],
)
def test_the_config_takes_only_complete_arns(vault):
    with pytest.raises(Exception, match=r"complete ARN|KMS key's ARN|links, which is empty"):
        Config.parse({"vaults": {"default": vault}})


def test_a_rotation_takes_effect_within_five_minutes_and_no_value_is_stored(stack, agent, link):
    linked, reads = link(json.dumps({"token": "first-linked-value"}), "--json-key", "token"), []
    stack.aws.interceptor = lambda request, serve: reads.append(request.operation) or serve()
    assert [use(stack, agent, one) for one in (linked.name, linked.handle)] == ["first-linked-value"] * 2
    assert reads.count("GetSecretValue") == 1
    second = linked.rotate(json.dumps({"token": "second-linked-value"}))
    stack.clock.advance(290)
    assert use(stack, agent, linked.name) == "second-linked-value"
    decrypted = [record for record in audit_records(stack) if record["action"] == "vault:decrypt"]
    assert f"version:{linked.id}@1+{second}" in decrypted[-1]["targets"]
    stack.internet.respond = lambda request: Response(200, "OK", [], b"got second-linked-value")
    echoed = agent.call("vault_http_proxy", url="https://api.example.com/", credential=linked.name)
    assert "linked-value" not in str((echoed, table_items(stack, "secrets"), audit_records(stack)))


def test_a_lease_is_for_the_latest_version_and_ends_with_it(stack, agent, link):
    linked = link("first-value")
    use(stack, agent, linked.name)
    linked.rotate("second-value")
    behind = stack.aws.functions["vault"]
    stack.restart("vault")
    lease = agent.call("vault_lease_secret", secretId=linked.id, ttlSeconds=900)["handle"]
    stack.aws.functions["vault"] = behind
    assert use(stack, agent, lease) == "second-value"
    linked.rotate("third-value")
    newer = agent.call("vault_lease_secret", secretId=linked.id)["handle"]
    assert use(stack, agent, lease).startswith("LEASE_INVALID")
    assert use(stack, agent, newer) == "third-value"


@pytest.mark.parametrize("rotated", [False, True])
def test_an_approval_reveals_only_the_version_that_was_asked_about(stack, agent, link, rotated):
    linked = link("approved-value", "--allow-reveal")
    refusal = agent.error("vault_get_secret", secretId=linked.id, requestRawPlaintext=True, breakGlassReason="why")
    url = re.search(r"http\S+", refusal)[0]
    assert linked.version in Visit(url).page.text
    decide(stack, url)
    if rotated:
        linked.rotate("later-value")
        assert "has changed" in agent.error(CONFIRM, confirmationToken=url.rpartition("/")[2])
    else:
        assert agent.call(CONFIRM, confirmationToken=url.rpartition("/")[2])["plaintextValue"] == "approved-value"


def test_two_versions_of_a_source_never_share_a_runner(stack, agent, link, monkeypatch):
    linked, tenants = link("first-value", "--command", "show"), []
    lambdas = stack.aws.functions["vault"].service.functions
    invoke = lambdas.invoke
    monkeypatch.setattr(
        lambdas, "invoke", lambda *given, TenantId: tenants.append(TenantId) or invoke(*given, TenantId=TenantId)
    )
    for value in ("second-value", "third-value"):
        agent.call("vault_run_command", command="show", args=["a"], env={"TOKEN": linked.handle})
        linked.rotate(value)
        stack.clock.advance(290)
    assert tenants[0] != tenants[1]


def test_no_agent_and_no_stored_value_replaces_a_link(stack, agent, link, wicketgate, tmp_path):
    linked = link("linked-value")
    for tool in ("vault_generate_and_store_secret", "vault_prompt_secret_oob"):
        assert "is a link" in agent.error(tool, secretId=linked.id)
    (tmp_path / ".env").write_text(f"{linked.name}=other")
    for command in (("put", linked.name), ("import", tmp_path / ".env", "--replace")):
        with pytest.raises(OperatorError, match="is a link"):
            wicketgate("vault", *command, input="other")
    wicketgate("vault", "policy", linked.name, "--allow-reveal")
    wicketgate("vault", "rotate-key")
    assert use(stack, agent, linked.name) == "linked-value"
    assert linked.arn in wicketgate("vault", "list")


def test_a_stored_secret_can_become_a_link_and_each_version_can_be_restored(stack, agent, link, put, wicketgate):
    stored, source = put(), link("linked-value")
    wicketgate("vault", "link", stored.name, source.arn)
    assert use(stack, agent, stored.handle) == "linked-value"
    for version, value in ((1, stored.value), (2, "linked-value")):
        wicketgate("vault", "restore", stored.name, "--version", version)
        assert use(stack, agent, stored.handle) == value


def test_the_command_and_the_function_refuse_what_is_unlisted_or_the_stacks_own(stack, agent, config, wicketgate):
    own, listed = stack.settings.resources["github_token"], config.vaults["default"].links[0]
    store, numbers = SecretStore(stack.settings, stack.clients), itertools.count()
    with pytest.raises(OperatorError, match=r"vaults\.other\.links"):
        wicketgate("vault", "link", "elsewhere", listed, "--vault", "other")
    for arn, cause in ((UNLISTED, "does not list it"), (own, "own secrets")):
        with pytest.raises(OperatorError, match=cause):
            wicketgate("vault", "link", "refused", arn)
        metadata = Metadata(name=f"old {next(numbers)}", policy=Policy(hosts=["api.example.com"]), link=Link(arn=arn))
        assert cause in use(stack, agent, store.create("default", new_id("sec", 0), metadata, b"").handle)


def test_a_partial_arn_that_looks_complete_is_not_used(stack, agent, config, wicketgate):
    partial = config.vaults["default"].links[-1]
    reply = json.dumps({"ARN": f"{partial}-AbCdEf", "VersionId": "a" * 32, "SecretString": "hunter2"})
    wicketgate("vault", "link", "partial", partial, "--host", "api.example.com")
    stack.aws.interceptor = lambda request, serve: (
        werkzeug.Response(reply) if request.operation == "GetSecretValue" else serve()
    )
    assert "a partial one" in use(stack, agent, "partial")


@pytest.mark.parametrize(
    ("value", "key", "cause"),
    [
        (None, None, "no current value"),
        (b"hunter2", None, "binary"),
        ("hunter2", "token", "not a JSON object"),
        ('{"other": "hunter2"}', "token", "no JSON key token"),
        ('{"token": ["hunter2"]}', "token", "does not hold a string"),
        ('{"token": "", "other": "hunter2"}', "token", "empty"),
        ('{"token": "hunter2\\ud800"}', "token", "not valid Unicode"),
        ("hunter2" * 10_000, None, "larger than 65,536"),
    ],
    ids=lambda part: str(part)[:12],
)
def test_a_source_that_cannot_be_used_says_why_without_its_value(stack, agent, link, value, key, cause):
    error = use(stack, agent, link(value, *(("--json-key", key) if key else ())).name)
    assert error.startswith("LINK_BROKEN") and cause in error and "hunter2" not in error


def test_a_source_that_is_denied_later_stops_working(stack, agent, link):
    linked = link("linked-value")
    use(stack, agent, linked.name)
    stack.clock.advance(290)
    stack.aws.interceptor = lambda request, serve: (
        aws_error("AccessDeniedException", 400) if request.operation == "GetSecretValue" else serve()
    )
    assert "role is denied" in use(stack, agent, linked.name)
    assert agent.call("vault_get_secret", secretId=linked.id)["handle"] == linked.handle
