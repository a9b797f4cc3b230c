"""`wicketgate user add`, and how operator commands find a deployment. Cognito is moto."""

import json
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

import botocore.session
import pytest
from typer.testing import CliRunner
from werkzeug import Response

from harness.operator import audit_records
from wicketgate.clients import Clients
from wicketgate.config.loading import parse_config
from wicketgate.errors import OperatorError
from wicketgate.manifest import Table
from wicketgate_cli.deployed import read_deployment
from wicketgate_cli.local.aws import LocalAws, create_resource
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.main import app
from wicketgate_cli.target import open_target
from wicketgate_infra.metadata import METADATA_KEY, POOL_ID, logical_name, pool_groups, write_metadata

URL = "https://wicketgate.example.com/mcp"
CONFIG = parse_config("""
grants = [
    { group = "agents", scopes = ["entra:read"] },
    { group = "prüfer", scopes = ["entra:read"] },
]
""")


class CloudFormation:
    """Answers the two calls that read a stack. moto's own needs many more packages; the rehearsal uses MiniStack's."""

    def __init__(self):
        self._stacks = {}

    def deploy(self, name, resources, manifest):
        self._stacks[name] = resources, {"Metadata": {METADATA_KEY: manifest}} if manifest else {}

    def __call__(self, request, serve):
        if request.service != "cloudformation":
            return serve()
        form = dict(parse_qsl(request.body.decode()))
        if form["StackName"] not in self._stacks:
            return Response("<ErrorResponse><Error><Code>ValidationError</Code></Error></ErrorResponse>", 400)
        resources, template = self._stacks[form["StackName"]]
        outputs = "".join(
            f"<member><OutputKey>{logical_name(name)}</OutputKey><OutputValue>{value}</OutputValue></member>"
            for name, value in resources.items()
        )
        stack = f"<StackStatus>CREATE_IN_PROGRESS</StackStatus><Outputs>{outputs}</Outputs>"
        result = {
            "DescribeStacks": f"<Stacks><member>{stack}</member></Stacks>",
            "GetTemplate": f"<TemplateBody>{escape(json.dumps(template))}</TemplateBody>",
        }[action := form["Action"]]
        return Response(f"<{action}Response><{action}Result>{result}</{action}Result></{action}Response>")


@pytest.fixture(scope="module")
def aws():
    local = LocalAws()
    local.interceptor = CloudFormation()
    with serve_wsgi(local) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", url)
        patch.setenv("AWS_ACCESS_KEY_ID", "operator")
        yield local


@pytest.fixture(scope="module")
def cognito(aws):
    return botocore.session.get_session().create_client("cognito-idp")


@pytest.fixture(scope="module")
def audit_log(aws):
    return create_resource(Clients(), Table("audit_log", ""))


@pytest.fixture(scope="module", autouse=True)
def pool(aws, cognito, audit_log):
    pool = cognito.create_user_pool(PoolName="users", UsernameAttributes=["email"])["UserPool"]["Id"]
    for group in pool_groups(CONFIG):
        cognito.create_group(UserPoolId=pool, GroupName=group)

    deploy = aws.interceptor.deploy
    without_pool = {"public_url": URL, "audit_log": audit_log}
    with_pool = without_pool | {POOL_ID: pool}
    deploy("Wicketgate", with_pool, write_metadata(CONFIG, with_pool))
    deploy("NoPool", without_pool, write_metadata(CONFIG, without_pool))
    deploy("LostPool", with_pool | {POOL_ID: "us-east-1_gone"}, write_metadata(CONFIG, with_pool))
    deploy("LostLog", with_pool | {"audit_log": "gone"}, write_metadata(CONFIG, with_pool))
    deploy("Unfinished", {}, write_metadata(CONFIG, with_pool))
    deploy("Newer", with_pool, write_metadata(CONFIG, with_pool) | {"version": 2})
    deploy("Unrelated", {}, None)
    return pool


def user_add(*arguments):
    return CliRunner().invoke(app, ["user", "add", *arguments], catch_exceptions=False)


def groups_of(cognito, pool, email):
    return {
        group["GroupName"] for group in cognito.admin_list_groups_for_user(UserPoolId=pool, Username=email)["Groups"]
    }


def test_a_deployment_is_read_from_its_stack(pool, audit_log):
    settings, _ = read_deployment("Wicketgate", None, None)

    assert settings.config.digest == CONFIG.digest
    assert settings.resources == {"public_url": URL, "audit_log": audit_log, POOL_ID: pool}


@pytest.mark.parametrize(
    ("stack", "profile", "region", "cause"),
    [
        ("Absent", None, None, "no stack Absent in us-east-1"),
        ("Absent", None, "eu-west-1", "no stack Absent in eu-west-1"),
        ("Wicketgate", "nobody", None, r"profile \(nobody\) could not be found"),
        ("Unrelated", None, None, "not a Wicketgate deployment"),
        ("Newer", None, None, "another version of Wicketgate"),
        ("Unfinished", None, None, "lacks outputs"),
    ],
)
def test_a_deployment_that_cannot_be_read_says_why(stack, profile, region, cause):
    with pytest.raises(OperatorError, match=cause):
        read_deployment(stack, profile, region)


@pytest.mark.parametrize(
    ("missing", "cause"), [("AWS_DEFAULT_REGION", "Give --region"), ("AWS_ACCESS_KEY_ID", "no AWS credentials")]
)
def test_a_missing_region_or_credential_is_named(monkeypatch, missing, cause):
    monkeypatch.delenv(missing)
    with pytest.raises(OperatorError, match=cause):
        read_deployment("Wicketgate", None, None)


def test_adding_a_user_prints_the_subject_and_joins_the_groups(cognito, pool):
    result = user_add("ana@example.com", "--group", "agents", "--group", "prüfer")

    user = cognito.admin_get_user(UserPoolId=pool, Username="ana@example.com")
    assert {"Name": "sub", "Value": result.stdout.strip()} in user["UserAttributes"]
    assert user["UserStatus"] == "FORCE_CHANGE_PASSWORD"
    assert groups_of(cognito, pool, "ana@example.com") == {"agents", "prüfer"}


def test_adding_a_user_is_recorded_under_the_operators_identity():
    subject = user_add("di@example.com", "--group", "agents").stdout.strip()

    intent, outcome = (each for each in audit_records(open_target()) if "user:di@example.com" in each["targets"])
    assert (intent["kind"], intent["action"], outcome["outcome"]) == ("intent", "operator:user add", "ok")
    assert outcome["actor"].startswith("arn:aws:")
    assert outcome["targets"] == ["user:di@example.com", "group:agents", f"subject:{subject}"]


def test_adding_a_user_again_keeps_the_subject_and_adds_the_group(cognito, pool):
    first, second = user_add("bo@example.com"), user_add("bo@example.com", "--group", "agents")

    assert first.stdout == second.stdout
    assert "was already a user" in second.stderr
    assert groups_of(cognito, pool, "bo@example.com") == {"agents"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["cy@example.com", "--group", "agent"], r"no group 'agent' \(did you mean agents\?\)"),
        (["Cy <cy@example.com>"], "is not an email address"),
        (["cy@example.com", "--stack", "NoPool"], "has no Cognito pool"),
        (["cy@example.com", "--stack", "LostPool"], "Cannot add cy@example.com.*ResourceNotFound"),
        (["cy@example.com", "--stack", "LostLog"], "Nothing was changed: the audit log cannot be written"),
    ],
)
def test_a_refused_user_is_not_created(cognito, pool, arguments, cause):
    before = cognito.list_users(UserPoolId=pool)["Users"]
    with pytest.raises(OperatorError, match=cause):
        user_add(*arguments)
    assert cognito.list_users(UserPoolId=pool)["Users"] == before
