"""Carries out what a person has approved: exactly the request that they saw, once, and only if it is still allowed."""

import logging
from contextlib import suppress

from wicketgate.approvals.requests import Decision
from wicketgate.approvals.store import Case
from wicketgate.call import Call
from wicketgate.errors import ToolError
from wicketgate.ids import derived_id
from wicketgate.telemetry import measure
from wicketgate_vault import asking, storing
from wicketgate_vault.manifest import BREAK_GLASS
from wicketgate_vault.requests import Action, Draft, VaultRequest
from wicketgate_vault.results import Outcome
from wicketgate_vault.service import Service
from wicketgate_vault.store.secrets import Secret

logger = logging.getLogger(__name__)


def described(secret: Secret) -> Outcome:
    return {
        "id": secret.id,
        "vaultId": secret.place.vault_id,
        "name": secret.metadata.name,
        "version": secret.version,
        "handle": secret.handle,
        "redacted": True,
    }


def revealable(service: Service, call: Call, secret_id: str) -> Secret:
    secret = service.find(call, "secrets:read", secret_id)
    if not secret.metadata.policy.reveal:
        raise ToolError(
            "ZERO_CONTEXT_POLICY_VIOLATION", f"This secret may not be revealed. Use its handle, {secret.handle}."
        )
    return service.find(call, "secrets:reveal", secret_id)


def redeem(service: Service, call: Call, token: str, action: Action, secret_id: str | None) -> Outcome:
    """For a call that is repeated with its token, which must be that call's own."""
    case = asking.own_case(service, call, token)
    request = asking.request_of(case)
    if (request.action, request.secret.id if request.secret else None) != (action, secret_id):
        raise ToolError("APPROVAL_INVALID", "That confirmationToken belongs to another action or secret.")
    return carry_out(service, call, case)


def carry_out(service: Service, call: Call, case: Case) -> Outcome:
    request = asking.request_of(case)
    secret = allowed_secret(service, call, request)
    # The person saw the name and the vault as the request gives them, and a table writer could have changed those.
    if secret and not (secret.vault == request.vault and request.secret and request.secret.is_still(secret)):
        raise ToolError("APPROVAL_INVALID", "The secret has changed since you asked. Cancel the request and ask again.")
    decision = asking.approval_of(service, call, case)
    if decision is None:
        return asking.pending(service, call, request)
    if request.draft:
        return _store(service, call, case, request.draft, decision, secret)
    if secret is None or not service.approvals.close(case, "used"):
        raise asking.already_closed()
    if request.action == "break_glass_reveal":
        call.do_not_store()
        value = service.values(call, [secret])[secret.id]
        fields = {"caller": call.caller.id, "secret": secret.id, "approver": decision.approver}
        logger.info("Break-glass", extra={"fields": fields})
        measure(BREAK_GLASS)
        return described(secret) | {"redacted": False, "plaintextValue": value.decode()}
    call.about_to_send()
    service.store.set_state(secret, "deleted")
    return {"status": "deleted", "success": True, "secretId": secret.id}


def allowed_secret(service: Service, call: Call, request: VaultRequest) -> Secret | None:
    """Grants may have changed since the request was made."""
    secret_id = request.secret.id if request.secret else None
    if request.draft and secret_id:
        return storing.replaceable(service, call, secret_id)
    if request.draft:
        storing.may_create(call, request.vault, request.draft.name)
        return None
    if request.action == "break_glass_reveal":
        return revealable(service, call, str(secret_id))
    return service.find(call, "secrets:delete", str(secret_id))


def _store(
    service: Service, call: Call, case: Case, draft: Draft, decision: Decision, current: Secret | None
) -> Outcome:
    request = asking.request_of(case)
    if request.action == "enter_secret":
        value = storing.open_typed_value(service, call, request.token, decision.value)
        confirmed = tuple(host for host in draft.policy.hosts if host in decision.hosts)
        draft = draft.model_copy(update={"policy": draft.policy.model_copy(update={"hosts": confirmed})})
    else:
        value = storing.generate(draft)
    # Stored first, so that a typed value is never lost. The write's condition is what makes the approval single-use.
    # If the name has been taken meanwhile, that is the error, and the value goes on waiting.
    stored = storing.store(
        service, call, request.vault, current or derived_id("sec", request.token), draft, value, None
    )
    with suppress(Exception):
        service.approvals.close(case, "used")
    return stored
