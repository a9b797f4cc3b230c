"""Asks a person, and finds out what they decided. The agent can do no more than that, and cancel."""

from typing import Any

from wicketgate.approvals.requests import APPROVAL_SECONDS, ENTRY_SECONDS, Decision
from wicketgate.approvals.store import Case
from wicketgate.call import Call
from wicketgate.errors import ToolError
from wicketgate.ids import timestamp
from wicketgate_vault.manifest import TOKEN_PREFIX
from wicketgate_vault.requests import Action, Draft, Existing, VaultRequest, describe
from wicketgate_vault.results import Cancelled, Pending
from wicketgate_vault.service import Service
from wicketgate_vault.store.secrets import Secret


def ask(
    service: Service, call: Call, action: Action, vault: str, secret: Secret | None, draft: Draft | None, reason: str
) -> VaultRequest:
    if reason:
        call.notes["reason"] = reason

    def make(common: dict[str, Any]) -> VaultRequest:
        expires = common["created"] + (ENTRY_SECONDS if action == "enter_secret" else APPROVAL_SECONDS)
        existing = Existing.of(secret) if secret else None
        request = VaultRequest(
            **common, action=action, vault=vault, secret=existing, draft=draft, reason=reason, expires=expires
        )
        return request.model_copy(update={"description": describe(request)})

    def is_same(case: Case) -> bool:
        other = request_of(case)
        if other.secret and secret:
            # A refusal outlasts a change of the secret. Anything else is of no use after one.
            is_about_it = other.secret.id == secret.id and (case.state == "denied" or other.secret.is_still(secret))
        else:
            is_about_it = not (other.secret or secret) and bool(
                draft and other.draft and other.draft.name == draft.name
            )
        return (other.action, other.vault) == (action, vault) and is_about_it

    request = request_of(service.desk.find_or_open(call, is_same, make))
    if request.draft != draft:
        message = f"You have already asked for this with other details. Cancel {request.token} first."
        raise ToolError("CONFLICT", message)
    return request


def request_of(case: Case) -> VaultRequest:
    return VaultRequest.model_validate_json(case.text)


def pending(service: Service, call: Call, request: VaultRequest) -> Pending:
    call.do_not_store()
    call.targets.append(f"request:{request.token}")
    link = service.approvals.link(request.token)
    outcome: Pending = {
        "status": "pending_confirmation",
        "success": False,
        "confirmationToken": request.token,
        "url": link,
        "expiresAt": timestamp(request.expires),
        "prompt": f"Ask your user to open {link} and then call vault_confirm_action with the confirmationToken.",
    }
    return outcome | {"secretId": request.secret.id} if request.secret else outcome


def own_case(service: Service, call: Call, token: str) -> Case | None:
    call.targets.append(f"request:{token}")
    case = service.approvals.get(token) if token.startswith(TOKEN_PREFIX) else None
    if case is None or case.request.requester != call.caller.id:
        return None
    if case.request.reason:
        call.notes["reason"] = case.request.reason
    return case


def found(case: Case | None) -> Case:
    if case is None:
        raise ToolError("NOT_FOUND", "You have made no request with that confirmationToken.")
    return case


def approval_of(service: Service, call: Call, case: Case) -> Decision | None:
    """None while nobody has decided."""
    decision, request = service.desk.approval_of(call, case), request_of(case)
    # The person saw only the description. Format 1 has none, and the console shows such a request's own fields.
    is_as_shown = request.description in (None, describe(request)) and request.approver_groups == (None,)
    if decision and not is_as_shown:
        raise ToolError("APPROVAL_INVALID", "The request is not what the person was shown. Cancel it and ask again.")
    return decision


def cancel(service: Service, case: Case) -> Cancelled:
    service.desk.cancel(case)
    request = request_of(case)
    return {
        "status": "cancelled",
        "action": request.action,
        "targetId": request.secret.id if request.secret else request.token,
    }
