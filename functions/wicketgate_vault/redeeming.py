"""Carries out what a person has approved: exactly the request that they saw, once, and only if it is still allowed."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from wicketgate.approvals.desk import already_closed
from wicketgate.approvals.requests import Decision
from wicketgate.approvals.store import Case
from wicketgate.call import Call
from wicketgate.errors import ToolError
from wicketgate.ids import derived_id
from wicketgate.telemetry import measure
from wicketgate_vault import asking, storing
from wicketgate_vault.manifest import BREAK_GLASS
from wicketgate_vault.requests import Action, Draft, VaultRequest
from wicketgate_vault.results import Deleted, Described, Pending, Revealed, Stored
from wicketgate_vault.service import Service, no_such_secret
from wicketgate_vault.store.secrets import Secret

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Redeemable:
    """The caller's own request, in any state, and its secret, which today's grants still cover."""

    case: Case | None
    """None once the table has dropped it. A retry with its idempotency key can come later than that."""
    secret: Secret | None = None


def described(secret: Secret) -> Described:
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


def deletable(service: Service, call: Call, secret_id: str) -> Secret:
    """A deleted one too, since that is what the replay of its deletion is about."""
    return service.find(call, "secrets:delete", secret_id, even_deleted=True)


def undeleted(secret: Secret) -> Secret:
    if secret.metadata.state == "deleted":
        raise no_such_secret(secret.id, "secrets:delete")
    return secret


def redeemable(
    service: Service, call: Call, token: str, only_for: tuple[Action, str | None] | None = None
) -> Redeemable:
    """`only_for` holds the action of a call that is repeated with its token, and its secret's ID or new name."""
    if (case := asking.own_case(service, call, token)) is None:
        return Redeemable(None)
    request = asking.request_of(case)
    subject = request.secret.id if request.secret else request.draft and request.draft.name
    if only_for not in (None, (request.action, subject)):
        raise ToolError("APPROVAL_INVALID", "That confirmationToken belongs to another action or secret.")
    return Redeemable(case, _allowed_secret(service, call, request))


def carry_out(service: Service, call: Call, redeemable: Redeemable) -> Pending | Stored | Revealed | Deleted:
    case = asking.found(redeemable.case)
    if call.link_was_declined:
        service.desk.cancel(case)
        raise ToolError("REQUEST_CLOSED", "Your user declined to open the link, so the request was cancelled.")
    decision = asking.approval_of(service, call, case)
    request, secret = asking.request_of(case), undeleted(redeemable.secret) if redeemable.secret else None
    # The person saw the name and the vault as the request gives them, and a table writer could have changed those.
    if secret and not (secret.vault == request.vault and request.secret and request.secret.is_still(secret)):
        raise ToolError("APPROVAL_INVALID", "The secret has changed since you asked. Cancel the request and ask again.")
    if decision is None:
        return asking.pending(service, call, request)
    if request.draft:
        return _store(service, call, case, request.draft, decision, secret)
    if secret is None or not service.approvals.close(case, "used"):
        raise already_closed()
    if request.action == "break_glass_reveal":
        call.do_not_store()
        value = service.values(call, [secret])[secret.id]
        fields = {"caller": call.caller.id, "secret": secret.id, "approver": decision.approver}
        logger.info("Break-glass", extra={"fields": fields})
        measure(BREAK_GLASS)
        return cast(Revealed, {**described(secret), "redacted": False, "plaintextValue": value.decode()})
    call.about_to_send()
    service.store.set_state(secret, "deleted")
    return {"status": "deleted", "success": True, "secretId": secret.id}


def _allowed_secret(service: Service, call: Call, request: VaultRequest) -> Secret | None:
    """Grants may have changed since the request was made."""
    secret_id = request.secret.id if request.secret else None
    if request.draft and secret_id:
        return storing.replaceable(service, call, secret_id)
    if request.draft:
        storing.may_create(call, request.vault, request.draft.name)
        return None
    if request.action == "break_glass_reveal":
        return revealable(service, call, str(secret_id))
    return deletable(service, call, str(secret_id))


def _store(
    service: Service, call: Call, case: Case, draft: Draft, decision: Decision, current: Secret | None
) -> Stored:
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
