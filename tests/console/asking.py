"""Requests as the vault would store them, with any content."""

from wicketgate.approvals.store import Approvals, new_token
from wicketgate.suspensions import Suspensions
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
