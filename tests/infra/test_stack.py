import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.templates import LOCK_DAYS, ROOT, Synthesized, complete_template, new_app, text
from wicketgate.config.loading import load_config, parse_config
from wicketgate.errors import OperatorError
from wicketgate_infra.metadata import METADATA_KEY, read_metadata

OWN_ISSUER_ONLY = """
cognito.enabled = false
audit.tool = false
issuers.okta.url = "https://example.okta.com/oauth2/default"
server = { requests_per_second = 7, burst = 9 }
entra = { github_token = true, refresh_minutes = 15 }
"""


def synthesize(folder, config):
    """Fails on any finding of cdk-nag that is not waived."""
    app = new_app(folder, config=str(config))
    from wicketgate_infra.app import add_stack

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        add_stack(app)
    app.synth()
    return Synthesized(folder / "Wicketgate.template.json")


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    return synthesize(tmp_path_factory.mktemp("default"), ROOT / "wicketgate.toml")


@pytest.fixture(scope="module")
def customised(tmp_path_factory):
    folder = tmp_path_factory.mktemp("customised")
    (folder / "wicketgate.toml").write_text(OWN_ISSUER_ONLY)
    return synthesize(folder, folder / "wicketgate.toml")


@pytest.fixture(scope="module")
def mcp_url(default):
    return f"<{default.name('ApiGatewayV2::Api')}.ApiEndpoint>/mcp"


def test_the_templates_pass_cfn_lint(default, customised):
    linter = Path(sys.executable).with_name("cfn-lint")
    # W3005: CDK repeats in DependsOn what a reference already implies.
    command = [
        linter,
        "--ignore-checks",
        "W3005",
        "--template",
        default.path,
        customised.path,
        complete_template().path,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_front_alone_is_told_of_the_pool_and_may_be_invoked_by_the_api(default, customised):
    variables = default.resource("front")["Properties"]["Environment"]["Variables"]

    assert text(variables["WICKETGATE_POOL_ISSUER"]) == f"<{default.name('Cognito::UserPool')}.ProviderURL>"
    assert text(variables["WICKETGATE_POOL_CLIENT"]) == f"<{default.name('Cognito::UserPoolClient')}>"
    assert "WICKETGATE_POOL" not in json.dumps(customised.template)
    assert {text(each["FunctionName"]) for each in default.all("Lambda::Permission").values()} == {default.arn("front")}


def test_what_is_turned_off_is_neither_made_nor_allowed_nor_told(default, customised):
    assert "secretsmanager" not in json.dumps(default.template["Resources"]).lower()
    assert "WICKETGATE_GITHUB_TOKEN" not in json.dumps(default.template)
    assert "Audit" not in customised.template["Outputs"]
    assert "ObjectLock" not in json.dumps(default.template)


def test_the_api_is_throttled_and_logged_and_routes_any_method_to_the_front(customised):
    stage = customised.one("ApiGatewayV2::Stage")
    routes = {route["RouteKey"] for route in customised.all("ApiGatewayV2::Route").values()}

    assert routes == {"ANY /mcp", "ANY /.well-known/{proxy+}", "ANY /healthz", "$default"}
    assert customised.one("ApiGatewayV2::Integration")["PayloadFormatVersion"] == "2.0"
    assert stage["StageName"] == "$default"
    assert stage["DefaultRouteSettings"] == {"ThrottlingRateLimit": 7, "ThrottlingBurstLimit": 9}
    assert "$context.identity.sourceIp" in stage["AccessLogSettings"]["Format"]


def test_the_refresh_runs_as_often_as_configured_under_a_role_that_only_its_group_can_use(customised):
    schedule = customised.one("Scheduler::Schedule", "Entra")
    (trust,) = customised.one("IAM::Role", "EntraSchedules")["AssumeRolePolicyDocument"]["Statement"]

    assert schedule["ScheduleExpression"] == "rate(15 minutes)"
    assert json.loads(schedule["Target"]["Input"]) == {"job": "refresh"}
    group = customised.name("Scheduler::ScheduleGroup", "Entra")
    assert text(trust["Condition"]["StringEquals"]["aws:SourceArn"]) == f"<{group}.Arn>"
    assert text(schedule["GroupName"]) == f"<{group}>"


def test_the_pool_and_the_logs_outlive_the_stack(default):
    for kind in ("Cognito::UserPool", "Logs::LogGroup"):
        policies = {default.template["Resources"][name]["DeletionPolicy"] for name in default.all(kind)}
        assert policies == {"RetainExceptOnCreate"}


def test_turning_object_lock_on_changes_nothing_that_would_replace_the_bucket(default):
    from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

    locked = complete_template()
    schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", "AWS::S3::Bucket").schema
    replacing = {*schema["createOnlyProperties"], *schema.get("conditionalCreateOnlyProperties", ())}
    before, after = (stack.resource("audit_seals")["Properties"] for stack in (default, locked))
    changed = {name for name in before | after if before.get(name) != after.get(name)}

    assert default.output("audit_seals") == locked.output("audit_seals")
    assert changed == {"ObjectLockEnabled", "ObjectLockConfiguration"}
    assert not replacing & {f"/properties/{name}" for name in changed}
    assert after["ObjectLockConfiguration"]["Rule"] == {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": LOCK_DAYS}}


def test_the_pool_is_closed_demands_totp_and_has_the_granted_groups(default):
    pool = default.one("Cognito::UserPool")

    assert pool["AdminCreateUserConfig"]["AllowAdminCreateUserOnly"] is True
    assert (pool["MfaConfiguration"], pool["EnabledMfas"]) == ("ON", ["SOFTWARE_TOKEN_MFA"])
    groups = {group["GroupName"] for group in default.all("Cognito::UserPoolGroup").values()}
    assert groups == {grant.group for grant in load_config(ROOT / "wicketgate.toml").grants} >= {"agents", "auditors"}


def test_the_pool_binds_tokens_to_the_mcp_url_through_managed_login(default, mcp_url):
    server = default.one("Cognito::UserPoolResourceServer")

    assert (text(server["Identifier"]), server["Name"]) == (mcp_url, "Wicketgate")
    assert default.one("Cognito::UserPool")["UserPoolTier"] == "ESSENTIALS"
    assert default.one("Cognito::UserPoolDomain")["ManagedLoginVersion"] == 2
    assert "AWS::StackId" in json.dumps(default.one("Cognito::UserPoolDomain")["Domain"])
    assert default.one("Cognito::ManagedLoginBranding")["UseCognitoProvidedValues"] is True


def test_the_client_is_public_uses_only_the_code_grant_and_may_ask_for_every_scope(default):
    client, scopes = default.one("Cognito::UserPoolClient"), load_config(ROOT / "wicketgate.toml").scopes
    server = default.name("Cognito::UserPoolResourceServer")

    assert (client["GenerateSecret"], client["AllowedOAuthFlows"]) == (False, ["code"])
    assert list(map(text, client["AllowedOAuthScopes"])) == ["openid", *(f"<{server}>/{scope}" for scope in scopes)]
    assert "https://example.com" not in client["CallbackURLs"]


def test_the_printed_command_names_the_url_the_client_and_a_port_that_the_pool_accepts(default, mcp_url):
    command = text(default.template["Outputs"]["ConnectClaudeCode"]["Value"])
    client = default.name("Cognito::UserPoolClient")

    assert (
        command == f"claude mcp add --transport http --client-id <{client}> --callback-port 33419 wicketgate {mcp_url}"
    )
    assert "http://localhost:33419/callback" in default.one("Cognito::UserPoolClient")["CallbackURLs"]


def test_with_the_pool_off_there_is_nothing_of_cognito(customised):
    assert "AWS::Cognito" not in json.dumps(customised.template)
    assert "--client-id" not in text(customised.template["Outputs"]["ConnectClaudeCode"]["Value"])


def test_the_template_tells_operator_commands_its_config_and_resources(customised):
    outputs = {key: text(output["Value"]) for key, output in customised.template["Outputs"].items()}
    config, resources = read_metadata(customised.template["Metadata"][METADATA_KEY], outputs)

    assert config.digest == parse_config(OWN_ISSUER_ONLY).digest
    assert set(resources) == {"public_url", *(entry.name for entry in (*config.functions, *config.resources))}


@pytest.mark.parametrize(
    ("config", "context", "account", "cause"),
    [
        ("network.allow_loopback_http = true", {}, "123456789012", "allow_loopback_http is for the local stack"),
        ("network.allow_loopback_http = true", {}, None, "allow_loopback_http is for the local stack"),
        ('grants = [{ group = "on call", scopes = ["entra:read"] }]', {}, None, "'on call'.* has no spaces"),
        ('network.private_networks = ["10.0.0.0/8"]', {}, None, r"needs \[deployment.vpc\]"),
    ],
)
def test_synth_refuses_what_must_not_or_cannot_be_deployed(tmp_path, config, context, account, cause):
    (tmp_path / "wicketgate.toml").write_text(config)
    app = new_app(tmp_path, config=str(tmp_path / "wicketgate.toml"), **context)
    from wicketgate_infra.app import add_stack

    with pytest.raises(OperatorError, match=cause):
        add_stack(app, account)


def test_a_finding_of_cdk_nag_that_is_not_waived_fails_the_synth(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    app = new_app(tmp_path)
    from aws_cdk import aws_s3

    from wicketgate_infra.app import add_stack

    aws_s3.Bucket(add_stack(app), "Careless")
    with pytest.raises(RuntimeError, match="AwsSolutions-S1"):
        app.synth()
