"""Requests as the vault would store them, with any content."""

import dataclasses
import secrets
from contextlib import contextmanager

from wicketgate.approvals.requests import Description, Panel, Row
from wicketgate.approvals.store import Approvals, new_token
from wicketgate.clients import BULK
from wicketgate.door import CONSOLE_POOL
from wicketgate.suspensions import Suspensions
from wicketgate_console.app import build
from wicketgate_vault.policy import Policy
from wicketgate_vault.requests import Draft, Existing, VaultRequest, describe

HOSTS = ("api.example.com", "files.example.com")
SECRET = Existing(id="sec_01jgz8m6x3r7c9v2b4n5k6q8wd", name="payments-key", version=3)
DRAFT = Draft(name="billing-token", description="", tags=(), folder_id=None, policy=Policy(hosts=HOSTS))
ENTRY = {"action": "enter_secret", "secret": None, "draft": DRAFT}


def approvals_of(stack):
    return Approvals(stack.settings, stack.clients)


def suspensions_of(stack):
    return Suspensions(stack.settings, stack.clients)


def inbox_of(stack):
    return f"{stack.settings.origin}/console/"


def ask(stack, **fields):
    """The link of a new request, by default for a deletion."""
    now = stack.clients.clock()
    usual = {"action": "delete_secret", "requester": "cognito:agent", "client": "editor", "vault": "default"}
    usual |= {"secret": SECRET, "draft": None, "reason": "It is unused.", "created": now, "expires": now + 300}
    fields = usual | fields
    request = VaultRequest(token=new_token("conf_", fields["requester"], now), **fields)
    approvals_of(stack).add(
        request.model_copy(update={"description": request.description or describe(request)}),
        approvals_of(stack).recent("conf_", request.requester),
    )
    return approvals_of(stack).link(request.token)


def token_of(link):
    return link.rpartition("/")[2]


def case_of(stack, link):
    return approvals_of(stack).get(token_of(link))


def decision_of(stack, link):
    return approvals_of(stack).decision_on(case_of(stack, link))


def ask_by_rule(stack, arguments=(), preview=(), **fields):
    """With the shape of description that a rule's request has."""
    panels = [Panel(heading="What it matches", rows=tuple(preview))] if preview else []
    described = Description(
        title="An agent asks to: Tidy up",
        effect="If you approve, the agent can make this call once.",
        button="Approve",
        is_destructive=False,
        facts=(Row(label="Tool", texts=("tidy_up",), is_code=True),),
        panels=(*panels, Panel(heading="Arguments", rows=tuple(arguments), is_agents_words=True)),
    )
    usual = {"description": described, "use_seconds": 900, "expires": stack.clients.clock() + 3600}
    return ask(stack, **usual | fields)


def new_name():
    return secrets.token_hex(4)


def new_approver(stack):
    stack.issuer.approvers.add(name := new_name())
    return name


@contextmanager
def pool_with(stack, addresses):
    """Meanwhile the console looks up these users. It sends as the operator, so its right is tested in the template."""
    cognito, usual = stack.clients.aws("cognito-idp", BULK), stack.sites["console"]
    pool = cognito.create_user_pool(PoolName="people")["UserPool"]["Id"]
    for user, address in addresses.items():
        cognito.admin_create_user(UserPoolId=pool, Username=user, UserAttributes=[{"Name": "email", "Value": address}])
    settings = dataclasses.replace(stack.settings, resources={**stack.resources, CONSOLE_POOL: pool})
    stack.sites["console"] = build(settings, stack.clients)
    try:
        yield
    finally:
        stack.sites["console"] = usual
