"""The `[deployment]` section, and the construct in someone else's app."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.everything import FUNCTIONS, RESOURCES
from tests.support.templates import ROOT, Synthesized, complete_config, complete_template, logical_id, new_app, text
from wicketgate.config import Config
from wicketgate.config.loading import parse_config
from wicketgate.errors import OperatorError
from wicketgate.manifest import Bucket, Key, Secret, Topic
from wicketgate.settings import variable_name
from wicketgate_infra.bundling import DEFAULT_CACHE
from wicketgate_infra.metadata import METADATA_KEY, logical_name, read_metadata

ACCOUNT, REGION = "111122223333", "eu-west-1"
CERTIFICATE = f"arn:aws:acm:{REGION}:{ACCOUNT}:certificate/0a1b"
DOMAIN = f'[deployment.domain]\nname = "mcp.example.com"\ncertificate_arn = "{CERTIFICATE}"\n'
VPC = 'subnets = ["subnet-0123abcd"], security_groups = ["sg-0123abcd"]'
ORDINARY = [function for function in FUNCTIONS if not function.sandbox]
OPTIONS = {
    "deployment.stage": "prod",
    "deployment.architecture": "arm64",
    "deployment.memory_mb": {"front": 2048},
    "deployment.snap_start": [function.name for function in ORDINARY],
    "deployment.domain": {"name": "MCP.example.com", "certificate_arn": CERTIFICATE, "hosted_zone_id": "Z0123"},
    "deployment.vpc": {"subnets": ["subnet-0123abcd"], "security_groups": ["sg-0123abcd"]},
    "network.private_networks": ["10.0.0.0/8"],
    "audit.pruners": [f"arn:aws:iam::{ACCOUNT}:role/pruner"],
    "agents": {"ci": {}},
    "grants": [{"agent": "ci", "scopes": ["entra:read"]}],
}
ADOPTED = {
    each.name: f"arn:aws:kms:{REGION}:{ACCOUNT}:key/{number:08}" if isinstance(each, Key) else f"old-{number}"
    for number, each in enumerate(RESOURCES)
    if not isinstance(each, Secret | Topic)
}
# CloudFormation takes a new logical ID for a new, empty resource. Add to this list, but never change an entry.
STATEFUL = {
    *("AuditLogA5B7094E", "AuditSealsDFB09333", "AuditSealsPolicy3E885FC7", "SealKey94782D95"),
    *("CountersFDB211E7", "SuspensionsF317DE44", "IdempotencyC15CBC33", "EventsD32975C2"),
    *("EntraData02CA2C16", "EntraDataPolicy667082FF", "GithubToken", "DiscoLogin", "CalendarLogins"),
    *("SecretsA3BCC2E9", "VaultKey6B75F33E", "Approvals8537C562", "ApprovalKey5E5C8775", "EntryKey2E50C448"),
    *("PoolUsersFC4A61B3", "PoolUsersGroupapproversC0315F5A", "PoolUsersLogin2F5ABB13"),
    *("PoolUsersAgents9483627E", "PoolUsersConsole5AD4E604", "ApiHttp17514DA7", "ApiAccessLogs50B185DB"),
    *("FrontLogs3086D4AE", "EntraLogsAF277A2B", "DiscoLogs00EB940A", "VaultLogsA1567278", "CalendarLogs6012FF4D"),
    *("AuditLogsA35F3E1F", "SealerLogs3FD66664", "ConsoleLogs223D8CCD", "DigestKey01D849A7"),
    *("ServerLogins", "ServersLogsEF9C56E6"),
}
STATEFUL_KINDS = (
    *("DynamoDB::Table", "S3::Bucket", "S3::BucketPolicy", "KMS::Key", "SecretsManager::Secret", "Logs::LogGroup"),
    *("Cognito::UserPool", "Cognito::UserPoolGroup", "Cognito::UserPoolClient", "Cognito::UserPoolDomain"),
    "ApiGatewayV2::Api",
)


def checked(app, stack):
    from aws_cdk import Validations
    from cdk_nag import AwsSolutionsChecks

    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    app.synth()
    return Synthesized(Path(app.outdir, stack.template_file))


@pytest.fixture(scope="module")
def optioned(tmp_path_factory):
    """Every option but adoption."""
    app = new_app(tmp_path_factory.mktemp("optioned"))
    from aws_cdk import Environment

    from wicketgate_infra.stack import WicketgateStack

    options = {"config": complete_config(OPTIONS), "bundle_cache": ROOT / DEFAULT_CACHE}
    return checked(app, WicketgateStack(app, "Prod", env=Environment(account=ACCOUNT, region=REGION), **options))


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    """Deep in an app that has none of our feature flags, beside namesakes, with all but one bucket adopted."""
    new_app(folder := tmp_path_factory.mktemp("embedded"))
    from aws_cdk import App, CfnOutput, Stack, aws_logs
    from constructs import Construct

    from wicketgate_infra.stack import Wicketgate

    app = App(outdir=str(folder), context={"aws:cdk:disable-asset-staging": True})
    stack = Stack(app, "Platform")
    stack.add_metadata("Owner", "platform")
    CfnOutput(stack, "Events", value=aws_logs.LogGroup(stack, "Secrets").log_group_name)
    adopt = {name: value for name, value in ADOPTED.items() if name != "entra_data"}
    settings = {"deployment.adopt": adopt, "audit.object_lock_days": None, "deployment.snap_start": ["front"]}
    options = {"config": complete_config(settings), "bundle_cache": ROOT / DEFAULT_CACHE}
    CfnOutput(stack, "PublicUrl", value=Wicketgate(Construct(stack, "Tools"), "my gateway (1)", **options).mcp_url)
    with pytest.raises(OperatorError, match="can hold one Wicketgate"):
        Wicketgate(stack, "Second", **options)
    stack.node.try_remove_child("Second")
    return checked(app, stack)


def function_of(template, name):
    return template.one("Lambda::Function", f"{logical_name(name)}Function")


def test_the_templates_pass_cfn_lint(optioned, embedded):
    linter = [Path(sys.executable).with_name("cfn-lint"), "--ignore-checks", "W3005", "--regions", REGION]
    done = subprocess.run([*linter, "--template", optioned.path, embedded.path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_logical_ids_of_stateful_resources_are_pinned_whatever_the_options(optioned):
    for template, agents in ((complete_template(), set()), (optioned, {"PoolUsersAgentci1F38BA90D"})):
        found = {name for kind in STATEFUL_KINDS for name in template.all(kind)}
        # The alarm topic's key guards only messages on their way.
        assert {name for name in found if "TopicKey" not in name} == STATEFUL | agents


def test_no_option_changes_a_table_bucket_key_or_secret(optioned):
    for resource in (each for each in RESOURCES if not isinstance(each, Topic)):
        plain = json.dumps(complete_template().resource(resource.name))
        assert json.dumps(optioned.resource(resource.name)) == plain.replace("0" * 12, ACCOUNT)


def test_a_domain_becomes_the_url_and_the_audience_and_the_default_endpoint_goes_off(optioned):
    host = optioned.name("ApiGatewayV2::DomainName")
    mapping, record = optioned.one("ApiGatewayV2::ApiMapping"), optioned.one("Route53::RecordSet")

    assert optioned.output("public_url") == "https://mcp.example.com/mcp"
    assert optioned.one("Cognito::UserPoolResourceServer")["Identifier"] == "https://mcp.example.com/mcp"
    assert optioned.one("ApiGatewayV2::Api")["DisableExecuteApiEndpoint"] is True
    assert "ApiEndpoint" not in json.dumps(optioned.template).replace("DisableExecuteApiEndpoint", "")
    assert text(mapping["DomainName"]) == f"<{host}>" and "ApiMappingKey" not in mapping
    assert text(record["AliasTarget"]["DNSName"]) == optioned.output("domain_target") == f"<{host}.RegionalDomainName>"


def test_memory_and_architecture_reach_the_functions(optioned):
    functions = {function.name: function_of(optioned, function.name) for function in FUNCTIONS}

    assert {name for name, each in functions.items() if each["MemorySize"] != 1024} == {"front", "entra"}
    assert {each["Architectures"][0] for each in functions.values()} == {"arm64"}
    assert {name for name, each in functions.items() if "SnapStart" not in each} == {"runner"}


def test_with_snap_start_every_route_schedule_role_and_variable_names_the_alias(optioned):
    aliases = {f"<{name}>" for name in optioned.all("Lambda::Alias")}
    policies = [*optioned.all("IAM::Policy").values(), *optioned.all("IAM::ManagedPolicy").values()]
    statements = [each for policy in policies for each in policy["PolicyDocument"]["Statement"]]
    allowed = [each["Resource"] for each in statements if "lambda:InvokeFunction" in each["Action"]]
    invoked = [
        *(each["IntegrationUri"] for each in optioned.all("ApiGatewayV2::Integration").values()),
        *(each["FunctionName"] for each in optioned.all("Lambda::Permission").values()),
        *(each["Target"]["Arn"] for each in optioned.all("Scheduler::Schedule").values()),
        *(arn for each in allowed for arn in (each if isinstance(each, list) else [each])),
    ]

    assert set(map(text, invoked)) == aliases | {optioned.arn("runner")}
    assert {optioned.output(function.name) for function in ORDINARY} == aliases
    assert text(function_of(optioned, "front")["Environment"]["Variables"][variable_name("vault")]) in aliases


def test_with_snap_start_the_function_its_alias_and_its_version_all_refuse_strangers(optioned):
    policies = optioned.all("Lambda::ResourcePolicy").values()
    denies = {text(each["ResourceArn"]): each["PolicyDocument"]["Statement"][0] for each in policies}
    for name in (logical_name(each.name) for each in ORDINARY if each.kind in ("family", "worker")):
        unqualified = denies[f"<{optioned.name('Lambda::Function', f'{name}Function')}.Arn>"]
        for kind in ("Lambda::Alias", "Lambda::Version"):
            qualified = {"Ref": optioned.name(kind, f"{name}Function")}
            assert denies[text(qualified)] == unqualified | {"Resource": [qualified]}


def test_of_all_operators_only_the_named_pruners_may_delete_records(optioned):
    def conditions(template):
        statements = template.resource("operator_policy")["Properties"]["PolicyDocument"]["Statement"]
        return [each.get("Condition") for each in statements if "dynamodb:BatchWriteItem" in each["Action"]]

    assert conditions(optioned) == [{"ArnEquals": {"aws:PrincipalArn": OPTIONS["audit.pruners"]}}]
    assert conditions(complete_template()) == []


def test_the_sealer_cannot_overwrite_a_seal_in_an_adopted_bucket_whatever_its_policy(embedded):
    statements = [
        each for policy in embedded.all("IAM::Policy").values() for each in policy["PolicyDocument"]["Statement"]
    ]
    on_seals = [each for each in statements if f":::{ADOPTED['audit_seals']}/" in json.dumps(each["Resource"])]

    conditions = [each.get("Condition") for each in on_seals if "s3:PutObject" in each["Action"]]
    assert conditions == [{"Null": {"s3:if-none-match": "false"}}]


def test_a_change_to_the_layer_alone_publishes_a_new_version(tmp_path):
    app = new_app(tmp_path)
    from aws_cdk import Stack, assertions

    from wicketgate_infra.functions import GatewayFunction, SharedCode

    config, sealer = parse_config('deployment.snap_start = ["sealer"]'), next(f for f in ORDINARY if f.kind == "worker")
    stacks = {"One": "layer-1", "Same": "layer-1", "Changed": "layer-2"}
    for name, bundle in stacks.items():
        shared = SharedCode(Stack(app, name), "Shared", config=Config.parse({}), cache=ROOT / DEFAULT_CACHE)
        shared.bundle = Path(bundle)
        GatewayFunction(Stack.of(shared), sealer, config=config, shared=shared)

    templates = (assertions.Template.from_stack(app.node.find_child(name)) for name in stacks)
    one, same, changed = (set(each.find_resources("AWS::Lambda::Version")) for each in templates)
    assert one == same != changed


def test_only_the_chosen_functions_join_the_vpc_and_their_code_cannot_touch_its_interfaces(optioned):
    joined = {each.name for each in FUNCTIONS if "VpcConfig" in function_of(optioned, each.name)}
    statements = optioned.one("IAM::Policy", "VaultRole")["PolicyDocument"]["Statement"]
    allow, deny = (each for each in statements if "ec2:CreateNetworkInterface" in each["Action"])

    assert joined == {"vault", "calendar", "servers"}
    assert deny == allow | {"Effect": "Deny", "Condition": {"Null": {"lambda:SourceFunctionArn": "false"}}}
    assert sum("ec2:" in json.dumps(policy) for policy in optioned.all("IAM::Policy").values()) == len(joined)


def test_a_stage_names_the_stack_and_nothing_else_has_a_name_that_another_stage_would_share(optioned, tmp_path):
    from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

    from wicketgate_infra.app import add_stack

    fixed = set()
    for resource in optioned.template["Resources"].values():
        schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema(REGION, resource["Type"]).schema
        identity = [resource.get("Properties", {}).get(path.split("/")[-1]) for path in schema["primaryIdentifier"]]
        if all(isinstance(part, str) for part in identity):
            fixed.update(identity)
    (config := tmp_path / "wicketgate.toml").write_text('deployment.stage = "test"')

    assert fixed == {"mcp.example.com"}
    assert optioned.one("Lambda::LayerVersion")["LayerName"] == {"Ref": "AWS::StackName"}
    assert not any("Export" in output for output in optioned.template["Outputs"].values())
    assert " wicketgate-prod https://" in optioned.output("connect_claude_code")
    assert add_stack(new_app(tmp_path, config=str(config))).stack_name == "Wicketgate-test"


def test_in_another_app_operator_commands_find_everything_and_the_owners_names_are_untouched(embedded):
    outputs = {key: text(output["Value"]) for key, output in embedded.template["Outputs"].items()}
    _, resources = read_metadata(embedded.template["Metadata"][METADATA_KEY], outputs)

    assert embedded.template["Metadata"]["Owner"] == "platform"
    assert logical_id(outputs["Events"]) in embedded.all("Logs::LogGroup", "Secrets")
    assert resources["public_url"] == outputs["PublicUrl"]
    assert logical_id(resources["entra_data"]) in embedded.all("S3::Bucket")
    assert {name for name, value in ADOPTED.items() if resources[name] != value} == {"entra_data"}


def test_what_is_adopted_is_not_made_and_is_allowed_and_told_instead(embedded):
    policies, functions = (json.dumps(embedded.all(kind)) for kind in ("IAM::Policy", "Lambda::Function"))

    assert not embedded.all("DynamoDB::Table") and len(embedded.all("S3::Bucket")) == 1
    assert all("TopicKey" in name for name in embedded.all("KMS::Key"))
    for resource in (each for each in RESOURCES if each.name in ADOPTED and each.name != "entra_data"):
        value = ADOPTED[resource.name]
        before = '"' if isinstance(resource, Key) else ":s3:::" if isinstance(resource, Bucket) else ":table/"
        assert f'{before}{value}"' in policies and f'"{variable_name(resource.name)}": "{value}"' in functions


def test_the_manual_names_every_table_that_needs_its_ttl_back():
    (line,) = (line for line in (ROOT / "docs/operations.md").read_text("utf-8").splitlines() if "# Only for" in line)
    expiring = {each.name: each.expiry_attribute for each in RESOURCES if getattr(each, "expiry_attribute", None)}

    assert set(line.removeprefix("# Only for ").split(", ")) == set(expiring)
    assert set(expiring.values()) == {"expiration"}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('deployment.snap_start = ["runner"]', "runner is isolated by tenant"),
        (f'deployment.vpc = {{ {VPC}, functions = ["runner"] }}', "runner is isolated by tenant"),
        ("deployment.memory_mb.frnt = 512", "frnt is not one of front"),
        ("deployment.memory_mb.front = 20000", "memory_mb.front"),
        ('deployment.architecture = "amd64"', "x86_64"),
        ('deployment.stage = "My Stage"', "deployment.stage"),
        (DOMAIN.replace("mcp.example.com", "https://mcp.example.com"), "no scheme"),
        ('deployment.adopt.disco_login = "old"', "disco_login is not one of"),
        ('deployment.adopt.entry_key = "alias/old"', "a key's ARN"),
        (f'deployment.adopt.events = "arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/old"', "not its ARN"),
        ('deployment.adopt = { events = "old", counters = "old" }', "the same resource"),
        ('deployment.adopt.secrets = "old"', "also name vault_key"),
        ('deployment.adopt.audit_log = "old"', "also name audit_seals and seal_key"),
    ],
)
def test_an_option_that_cannot_work_is_refused_with_its_cause(config, cause):
    with pytest.raises(OperatorError, match=cause):
        parse_config(config)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"deployment.adopt": ADOPTED}, "cannot change an adopted bucket"), (OPTIONS, "in the stack's region, us-east-1")],
)
def test_synth_refuses_an_option_that_does_not_fit_the_stack(tmp_path, settings, cause):
    app = new_app(tmp_path)
    from aws_cdk import Environment

    from wicketgate_infra.stack import WicketgateStack

    with pytest.raises(OperatorError, match=cause):
        WicketgateStack(app, "Refused", env=Environment(region="us-east-1"), config=complete_config(settings))
