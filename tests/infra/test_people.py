"""The operator's and the auditor's policies, held against the requests that their commands send to the local stack."""

from contextlib import contextmanager

import pytest

from harness.operator import operator_of
from tests.support.complete_stack import complete_stack
from tests.support.everything import RESOURCES
from tests.support.iam_actions import needs_of
from tests.support.templates import complete_template, text
from wicketgate_disco.operator.stand_in import LOGIN

FIND_THE_STACK = {("cloudformation:DescribeStacks", "stack"), ("cloudformation:GetTemplate", "stack")}
# The local stack has no CloudFormation, users, GitHub token or CalDAV server by default.
NOT_RECORDED = {
    *((f"cognito-idp:Admin{action}", "pool") for action in ("CreateUser", "GetUser", "AddUserToGroup")),
    ("secretsmanager:PutSecretValue", "github_token"),
    *((f"secretsmanager:{verb}SecretValue", "calendar_logins") for verb in ("Get", "Put")),
}


def allowed_by(policy):
    template = complete_template()
    names = {template.arn(resource.name): resource.name for resource in RESOURCES} | {"<AWS::StackId>": "stack"}

    def name(arn):
        return "pool" if arn.endswith(f":userpool/{template.output('pool_id')}") else names[arn.removesuffix("/*")]

    def listed(value):
        return value if isinstance(value, list) else [value]

    statements = template.resource(policy)["Properties"]["PolicyDocument"]["Statement"]
    return {
        (a, name(text(on))) for each in statements for a in listed(each["Action"]) for on in listed(each["Resource"])
    }


@contextmanager
def recording(stack):
    needed, names = set(), {value: name for name, value in stack.settings.resources.items()}
    requests = []

    def watch(request, serve):
        requests.append(request)
        return serve()

    stack.aws.interceptor = watch
    yield needed
    stack.aws.interceptor = None
    # Asking STS who one is needs no permission.
    for request in (each for each in requests if each.principal == "operator" and each.service != "sts"):
        listing = request.service == "s3" and "/" not in request.path.strip("/")
        call = vars(request) | {"query": ["list-type"] if listing else [], "headers": []}
        needed.update((need.action, names[need.resource]) for need in needs_of(call))


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with complete_stack(tmp_path_factory.mktemp("project")) as running:
        yield running


@pytest.fixture
def wicketgate(stack, agent, tmp_path):
    agent.call("search_entra_applications", query="CLI")
    stack.run_job("sealer", "seal")
    return operator_of(stack, tmp_path)


def read_the_log(wicketgate, folder):
    for command in (["list"], ["verify"], ["key"], ["seal"], ["export", folder / "log.jsonl"]):
        wicketgate("audit", *command)


def test_the_auditor_may_do_exactly_what_reading_the_log_takes(stack, wicketgate, tmp_path):
    with recording(stack) as needed:
        read_the_log(wicketgate, tmp_path)

    assert allowed_by("auditor_policy") == needed | FIND_THE_STACK
    assert {action for action, _ in needed} == {"dynamodb:Query", "s3:GetObject", "s3:ListBucket", "kms:GetPublicKey"}


def test_the_operator_may_do_exactly_what_the_commands_take(stack, agent, wicketgate, tmp_path):
    link = agent.call("vault_prompt_secret_oob", name="asked")["url"]
    with recording(stack) as needed:
        read_the_log(wicketgate, tmp_path)
        wicketgate("approvals", "list")
        wicketgate("approvals", "cancel", link)
        for command in (["suspend", "--subject", "bo"], ["suspensions"], ["resume", "--subject", "bo"]):
            wicketgate(*command)
        wicketgate("explain", "--subject", "bo")
        wicketgate("disco", "login", "--user", LOGIN["client_id"], input=LOGIN["client_secret"])
        wicketgate("servers", "login", "docs", input="an-invented-key")
        wicketgate("vault", "put", "sample", input="an-invented-value")
        for command in ("policy", "disable", "enable", "delete", "restore"):
            wicketgate("vault", command, "sample")
        wicketgate("explain", "--secret", "sample")
        wicketgate("vault", "rotate-key")
        for day in ("20270322", "20270323"):
            event = f"BEGIN:VEVENT\nUID:moved\nDTSTART:{day}T090000Z\nDURATION:PT1H\nEND:VEVENT"
            (tmp_path / "a.ics").write_text(f"BEGIN:VCALENDAR\n{event}\nEND:VCALENDAR\n")
            wicketgate("calendar", "import", "team", tmp_path / "a.ics")
        wicketgate("calendar", "export", "team")

    assert allowed_by("operator_policy") == needed | FIND_THE_STACK | NOT_RECORDED


def test_the_operator_reaches_every_familys_requests_and_notes_of_changes_but_cannot_sign_a_decision():
    template = complete_template()
    statements = template.resource("operator_policy")["Properties"]["PolicyDocument"]["Statement"]
    (on_requests,) = (each for each in statements if "dynamodb:Scan" in each["Action"] and "Approvals" in str(each))

    assert "Condition" not in on_requests and "dynamodb:UpdateItem" in on_requests["Action"]
    assert "approval_key" not in {resource for _, resource in allowed_by("operator_policy")}
