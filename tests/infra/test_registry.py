"""The template with everything on, held against each entry of the registry and rules that no entry may break."""

import json
from fnmatch import fnmatchcase

import pytest

from tests.support.everything import FUNCTIONS
from tests.support.templates import complete_config, complete_template, logical_id, new_app, text
from wicketgate.config import Config
from wicketgate.door import CONSOLE, CONSOLE_POOL, FRONT
from wicketgate.manifest import Bucket, Key, Secret, Table
from wicketgate.settings import CONSOLE_CLIENT, LAYER_VERSION, POOL_CLIENT, POOL_ISSUER, PUBLIC_URL, variable_name


def each(entries):
    return pytest.mark.parametrize("entry", list(entries), ids=lambda entry: entry.name)


def each_resource(kind):
    return each(resource for resource in complete_config().resources if isinstance(resource, kind))


@pytest.fixture(scope="module")
def complete():
    return complete_template()


def kept(resource):
    assert (resource["DeletionPolicy"], resource["UpdateReplacePolicy"]) == ("RetainExceptOnCreate", "Retain")
    return resource["Properties"]


def actions_on(template, entry):
    """By function, for those that have any."""
    arn = template.arn(entry)
    found = {
        function.name: {
            action for action, on in template.permissions(function.name) if on.startswith(arn) or fnmatchcase(arn, on)
        }
        for function in FUNCTIONS
    }
    return {name: actions for name, actions in found.items() if actions}


def schedules_of(template, function):
    schedules = template.all("Scheduler::Schedule").values()
    return [each["Target"] for each in schedules if text(each["Target"]["Arn"]) == template.arn(function.name)]


@each(function for function in FUNCTIONS if not function.sandbox)
def test_a_role_allows_what_the_registry_lists_and_its_own_log_and_nothing_else(complete, entry):
    log = logical_id(text(complete.resource(entry.name)["Properties"]["LoggingConfig"]["LogGroup"]))
    listed = {
        (action, complete.arn(access.resource) + (f"/{access.prefix}*" if fnmatchcase(action, "s3:*Object*") else ""))
        for access in entry.access
        for action in access.actions
    }
    if entry.name == CONSOLE.name:
        listed.add(("cognito-idp:AdminGetUser", complete.arn("pool_id")))
    logging = {(action, f"<{log}.Arn>") for action in ("logs:CreateLogStream", "logs:PutLogEvents")}

    assert complete.permissions(entry.name) == listed | logging
    assert not any("*" in action for action, _ in listed)


@each(function for function in FUNCTIONS if not function.sandbox)
def test_a_function_is_told_only_of_what_it_may_use(complete, entry):
    names = {PUBLIC_URL, *(access.resource for access in entry.access)}
    names |= {POOL_ISSUER, POOL_CLIENT} if entry.name == FRONT.name else set()
    names |= {POOL_ISSUER, CONSOLE_CLIENT} if entry.name == CONSOLE.name else set()
    variables = complete.resource(entry.name)["Properties"]["Environment"]["Variables"]

    told = {name: text(value) for name, value in variables.items()}
    if any(access.unprefixed_keys for access in entry.access):
        assert told.pop(variable_name(LAYER_VERSION)) == f"<{complete.name('Lambda::LayerVersion')}>"
    if entry.name == CONSOLE.name:
        assert told.pop(variable_name(CONSOLE_POOL)) == complete.output("pool_id")
    assert told == {variable_name(name): complete.output(name) for name in names}


@each(function for function in FUNCTIONS if function.kind in ("family", "worker"))
def test_a_family_or_worker_refuses_every_invoker_but_its_callers_and_its_schedules(complete, entry):
    arn = complete.arn(entry.name)
    (policy,) = (each for each in complete.all("Lambda::ResourcePolicy").values() if text(each["ResourceArn"]) == arn)
    (statement,) = policy["PolicyDocument"]["Statement"]
    invokers = {complete.role(name) for name in actions_on(complete, entry.name)}
    invokers |= {text(target["RoleArn"]) for target in schedules_of(complete, entry)}

    assert (statement["Effect"], statement["Principal"]) == ("Deny", "*")
    assert "lambda:InvokeFunction" in statement["Action"]
    assert list(map(text, statement["Resource"])) == [arn, f"{arn}:*"]
    assert invokers and set(map(text, statement["Condition"]["ArnNotEquals"]["aws:PrincipalArn"])) == invokers
    assert (complete.role(FRONT.name) in invokers) == (entry.kind == "family")


@each(function for function in FUNCTIONS if function.schedules)
def test_each_job_has_a_schedule(complete, entry):
    jobs = [json.loads(target["Input"])["job"] for target in schedules_of(complete, entry)]
    assert sorted(jobs) == sorted(schedule.job for schedule in entry.schedules)


@each_resource(Table)
def test_a_table_is_on_demand_recoverable_and_kept_and_expires_items_only_if_it_says_so(complete, entry):
    table = kept(complete.resource(entry.name))
    expiry = {"AttributeName": entry.expiry_attribute, "Enabled": True} if entry.expiry_attribute else None

    assert [(key["AttributeName"], key["KeyType"]) for key in table["KeySchema"]] == [("pk", "HASH"), ("sk", "RANGE")]
    assert table["BillingMode"] == "PAY_PER_REQUEST"
    assert table["PointInTimeRecoverySpecification"] == {"PointInTimeRecoveryEnabled": True}
    assert table.get("TimeToLiveSpecification") == expiry


@each_resource(Key)
def test_a_key_is_of_its_kind_and_kept(complete, entry):
    key = kept(complete.resource(entry.name))
    assert (key["KeySpec"], key["KeyUsage"]) == (entry.spec, entry.usage)


def test_only_a_symmetric_key_is_rotated(tmp_path):
    app = new_app(tmp_path)
    from aws_cdk import Stack, assertions

    from wicketgate_infra.storage import create_resource

    stack = Stack(app, "Keys")
    for spec in ("SYMMETRIC_DEFAULT", "ECC_NIST_P256", "RSA_3072"):
        create_resource(stack, Key(spec.lower(), "A sample", spec=spec), Config.parse({}))

    keys = [key["Properties"] for key in assertions.Template.from_stack(stack).find_resources("AWS::KMS::Key").values()]
    assert [key["KeySpec"] for key in keys if key.get("EnableKeyRotation")] == ["SYMMETRIC_DEFAULT"]


@each_resource(Bucket)
def test_a_bucket_is_private_and_kept_and_a_write_once_one_refuses_unconditional_puts(complete, entry):
    bucket = kept(complete.resource(entry.name))
    policies = complete.all("S3::BucketPolicy")
    (name,) = (name for name in policies if text(policies[name]["Bucket"]) == complete.output(entry.name))
    guards = [
        (each["Effect"], each["Principal"], text(each["Resource"]), each["Condition"])
        for each in policies[name]["PolicyDocument"]["Statement"]
        if each["Action"] == "s3:PutObject"
    ]

    assert all(bucket["PublicAccessBlockConfiguration"].values())
    if entry.write_once:
        objects = f"{complete.arn(entry.name)}/*"
        assert guards == [("Deny", {"AWS": "*"}, objects, {"Null": {"s3:if-none-match": "true"}})]
        assert bucket["VersioningConfiguration"] == {"Status": "Enabled"}
        kept(complete.template["Resources"][name])
    else:
        assert not guards and "ObjectLockEnabled" not in bucket


@each_resource(Secret)
def test_a_secret_is_made_without_a_value(complete, entry):
    assert set(complete.resource(entry.name)["Properties"]) == {"Description"}


def test_writers_can_only_put_to_the_audit_log_and_the_others_only_read_it(complete):
    actions = actions_on(complete, "audit_log")

    assert actions["front"] == {"dynamodb:PutItem"}
    for allowed in actions.values():
        assert allowed == {"dynamodb:PutItem"} or allowed <= {"dynamodb:Query", "dynamodb:GetItem"}
    assert "TimeToLiveSpecification" not in complete.resource("audit_log")["Properties"]


def test_only_the_sealer_can_sign(complete):
    beyond_reading = {name: can - {"kms:GetPublicKey"} for name, can in actions_on(complete, "seal_key").items()}
    assert {name: can for name, can in beyond_reading.items() if can} == {"sealer": {"kms:Sign"}}


def test_only_the_sealer_can_store_a_seal_and_no_function_can_delete_one(complete):
    reading = {"s3:GetObject", "s3:GetObjectVersion", "s3:ListBucket", "s3:ListBucketVersions"}
    beyond_reading = {name: can - reading for name, can in actions_on(complete, "audit_seals").items()}
    assert {name: can for name, can in beyond_reading.items() if can} == {"sealer": {"s3:PutObject"}}


def test_only_the_console_can_sign_a_decision_and_only_the_vault_can_open_a_typed_value(complete):
    verifiers = {function.name: {"kms:GetPublicKey"} for function in FUNCTIONS if function.kind == "family"}
    assert actions_on(complete, "approval_key") == {"console": {"kms:Sign"}} | verifiers
    assert actions_on(complete, "entry_key") == {"console": {"kms:GetPublicKey"}, "vault": {"kms:Decrypt"}}
    assert "console" not in actions_on(complete, "secrets") | actions_on(complete, "vault_key")


def test_only_families_can_tell_approvers_or_make_digests(complete):
    families = [function.name for function in FUNCTIONS if function.kind == "family"]
    topic, key = (complete.resource(name)["Properties"] for name in ("request_topic", "digest_key"))

    assert actions_on(complete, "request_topic") == {name: {"sns:Publish"} for name in families}
    assert actions_on(complete, "digest_key") == {name: {"kms:GenerateMac"} for name in families}
    # With any other key, each publisher would need rights of its own to it.
    assert text(topic["KmsMasterKeyId"]).endswith(":alias/aws/sns")
    assert (key["KeySpec"], key["KeyUsage"]) == ("HMAC_256", "GENERATE_VERIFY_MAC") and not key.get("EnableKeyRotation")


def test_the_api_brings_the_consoles_paths_to_the_console(complete):
    routes = complete.all("ApiGatewayV2::Route").values()
    (target,) = (text(route["Target"]) for route in routes if route["RouteKey"] == "ANY /console/{proxy+}")
    integration = complete.all("ApiGatewayV2::Integration")[logical_id(target.removeprefix("integrations/"))]
    invokable = {text(each["FunctionName"]) for each in complete.all("Lambda::Permission").values()}

    assert text(integration["IntegrationUri"]) == complete.arn("console")
    assert invokable == {complete.arn("front"), complete.arn("console")}


def test_the_consoles_client_can_get_an_id_token_through_managed_login_and_nothing_more(complete):
    client = complete.resource(CONSOLE_CLIENT)["Properties"]
    styled = {text(style["ClientId"]) for style in complete.all("Cognito::ManagedLoginBranding").values()}

    assert (client["AllowedOAuthFlows"], client["AllowedOAuthScopes"]) == (["code"], ["openid"])
    assert client["ExplicitAuthFlows"] == ["ALLOW_REFRESH_TOKEN_AUTH"]
    assert list(map(text, client["CallbackURLs"])) == [complete.output(PUBLIC_URL).replace("/mcp", "/console/callback")]
    assert styled == {complete.output(POOL_CLIENT), complete.output(CONSOLE_CLIENT)} and len(styled) == 2
    assert "approvers" in {group["GroupName"] for group in complete.all("Cognito::UserPoolGroup").values()}


def test_the_front_can_read_no_secret_and_cannot_write_suspensions(complete):
    services = {action.partition(":")[0] for action, _ in complete.permissions("front")}

    assert not services & {"secretsmanager", "kms", "ssm"}
    assert actions_on(complete, "suspensions")["front"] <= {"dynamodb:BatchGetItem", "dynamodb:GetItem"}
