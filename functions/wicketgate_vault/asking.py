"""Asks a person, and finds out what they decided. The agent can do no more than that, and cancel."""

from wicketgate.approvals.requests import APPROVAL_SECONDS, ENTRY_SECONDS, REMEMBERED_SECONDS, Decision
from wicketgate.approvals.store import Case, new_token
from wicketgate.call import Call
from wicketgate.errors import ToolError
from wicketgate.ids import timestamp
from wicketgate_vault.requests import Action, Draft, Existing, VaultRequest, describe
from wicketgate_vault.results import Cancelled, Pending
from wicketgate_vault.service import Service
from wicketgate_vault.store.secrets import Secret

MOST_OPEN_REQUESTS = 20


def ask(
    service: Service, call: Call, action: Action, vault: str, secret: Secret | None, draft: Draft | None, reason: str
) -> VaultRequest:
    if reason:
        call.notes["reason"] = reason
    now = service.clients.clock()
    request = VaultRequest(
        token=new_token(call.caller.id, now),
        action=action,
        requester=call.caller.id,
        client=call.caller.client,
        vault=vault,
        secret=Existing.of(secret) if secret else None,
        draft=draft,
        reason=reason,
        created=now,
        expires=now + (ENTRY_SECONDS if action == "enter_secret" else APPROVAL_SECONDS),
    )
    recent = service.approvals.recent(call.caller.id)
    same = [case for case in recent if _topic(request_of(case)) == _topic(request)]
    if any(case.state == "denied" for case in same):
        raise _denied()
    for case in same:
        if case.state in ("pending", "approved") and now < case.request.expires:
            if request_of(case).draft != draft:
                message = f"You have already asked for this with other details. Cancel {case.request.token} first."
                raise ToolError("CONFLICT", message)
            return request_of(case)
    # Cancelled ones count, or an agent could flood people by asking and cancelling.
    if (
        sum(case.state in ("pending", "cancelled") and now < case.request.expires for case in recent)
        >= MOST_OPEN_REQUESTS
    ):
        raise ToolError(
            "TOO_MANY_REQUESTS", f"You have {MOST_OPEN_REQUESTS} recent requests that nobody has decided. Wait."
        )
    service.approvals.add(request.model_copy(update={"description": describe(request)}))
    return request


def request_of(case: Case) -> VaultRequest:
    return VaultRequest.model_validate_json(case.text)


def _topic(request: VaultRequest) -> tuple[object, ...]:
    subject = request.secret.id if request.secret else request.draft and request.draft.name
    return request.action, request.vault, subject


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
    case = service.approvals.get(token)
    if case is None or case.request.requester != call.caller.id:
        return None
    if case.request.reason:
        call.notes["reason"] = case.request.reason
    return case


def still_open(case: Case | None) -> Case:
    if case is None:
        raise ToolError("NOT_FOUND", "You have made no request with that confirmationToken.")
    if case.state == "denied":
        raise _denied()
    if case.state not in ("pending", "approved"):
        raise already_closed()
    return case


def approval_of(service: Service, call: Call, case: Case) -> Decision | None:
    """None while nobody has decided."""
    request = request_of(case)
    # A value that someone took the trouble to type can wait longer than a yes.
    waits = REMEMBERED_SECONDS if case.state == "approved" and request.action == "enter_secret" else 0
    if service.clients.clock() >= request.expires + waits:
        raise ToolError("REQUEST_EXPIRED", "The request has expired. Make a new one if it is still needed.")
    if case.state == "pending":
        return None
    decision = service.approvals.decision_on(case)
    if decision is None or not decision.approved:
        raise ToolError(
            "APPROVAL_INVALID", "The request is marked as approved, but not by the console. Tell the operator."
        )
    # The person saw only the description. Format 1 has none, and the console shows such a request's own fields.
    if request.description not in (None, describe(request)):
        raise ToolError("APPROVAL_INVALID", "The request is not what the person was shown. Cancel it and ask again.")
    call.notes["approver"] = decision.approver
    return decision


def cancel(service: Service, case: Case) -> Cancelled:
    if not service.approvals.close(case, "cancelled"):
        raise ToolError("CONFLICT", "The request was decided or closed just now. Call again.")
    request = request_of(case)
    return {
        "status": "cancelled",
        "action": request.action,
        "targetId": request.secret.id if request.secret else request.token,
    }


def already_closed() -> ToolError:
    return ToolError("REQUEST_CLOSED", "The request has been used or cancelled. An approval works once.")


def _denied() -> ToolError:
    return ToolError("REQUEST_DENIED", "A person refused this request, and that is final. Do not ask again.")
