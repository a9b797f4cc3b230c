"""The family's tools, with the names and arguments of llm-vault-mcp."""

import re
from dataclasses import replace
from functools import partial
from typing import cast

from wicketgate.approvals.requests import Panel
from wicketgate.call import Call
from wicketgate.errors import ToolError
from wicketgate.ids import new_id, timestamp
from wicketgate.tools import tool
from wicketgate_vault import arguments as takes
from wicketgate_vault import asking, browsing, proxy, redeeming, running, storing
from wicketgate_vault.manifest import VAULT_SCOPES
from wicketgate_vault.proxy.permitting import Permitted
from wicketgate_vault.redeeming import Redeemable
from wicketgate_vault.requests import Action, VaultRequest, secrets_used
from wicketgate_vault.results import (
    Cancelled,
    Deleted,
    Described,
    Found,
    Leased,
    Pending,
    Proxied,
    Ran,
    Revealed,
    Revoked,
    Status,
    Stored,
    TagList,
)
from wicketgate_vault.service import Service
from wicketgate_vault.store.secrets import Secret

Destination = tuple[str, Secret | None]


@tool("vault_status", "Get the vault's status", *VAULT_SCOPES, read_only=True)
def status(service: Service, call: Call, arguments: takes.NoArguments) -> Status:
    """List your vaults, scopes and live leases, the hosts that you may name, and the commands that you can run."""
    return browsing.status(service, call)


@tool("vault_search", "Search secrets", "secrets:read", read_only=True)
def search(service: Service, call: Call, arguments: takes.Search) -> Found:
    """Find secrets by name, description or tag. Gives each one's policy and handle, never its value. Use its name with
    vault_http_proxy, or its handle with vault_run_command.
    """
    return browsing.search(service, call, arguments)


@tool("vault_list_tags", "List tags", "secrets:read", read_only=True)
def list_tags(service: Service, call: Call, arguments: takes.InVault) -> TagList:
    """List the tags of your secrets."""
    return browsing.list_tags(service, call, arguments)


def _token(call: Call, arguments: takes.NewItem | takes.Delete) -> str | None:
    state = call.request_state or ""
    return arguments.confirmation_token or (state if re.fullmatch(takes.TOKEN_FORM, state) else None)


def _require_the_request(service: Service, call: Call, arguments: object, found: object) -> None:
    """As a preview, so that no rule asks a person about a made-up token. `authorise` lets one by, for a replay."""
    if isinstance(found, Redeemable):
        asking.found(found.case)


def _gettable(service: Service, call: Call, arguments: takes.Get) -> Secret | Redeemable:
    if not arguments.request_raw_plaintext:
        return service.find(call, "secrets:read", arguments.secret_id)
    if token := arguments.confirmation_token:
        return redeeming.redeemable(service, call, token, ("break_glass_reveal", arguments.secret_id))
    if arguments.break_glass_reason:
        call.notes["reason"] = arguments.break_glass_reason
    return redeeming.revealable(service, call, arguments.secret_id)


@tool(
    "vault_get_secret",
    "Get a secret's handle",
    "secrets:read",
    read_only=False,
    authorise=_gettable,
    preview=_require_the_request,
)
def get_secret(service: Service, call: Call, arguments: takes.Get, found: Secret | Redeemable) -> Described | Revealed:
    """Get a secret's handle. requestRawPlaintext is for emergencies: it needs the secret's permission, a
    breakGlassReason and a person's approval.
    """
    if isinstance(found, Redeemable):
        outcome = cast(Pending | Revealed, redeeming.carry_out(service, call, found))
    elif not arguments.request_raw_plaintext:
        return redeeming.described(found)
    elif reason := arguments.break_glass_reason:
        request = asking.ask(service, call, "break_glass_reveal", found.vault, found, None, reason)
        outcome = asking.pending(service, call, request)
    else:
        raise ToolError("INVALID_ARGUMENT", "Give a breakGlassReason. A person will read it, and it is recorded.")
    if "prompt" in outcome:
        pending = cast(Pending, outcome)
        raise ToolError("OOB_APPROVAL_REQUIRED", f"{pending['prompt']} It is {pending['confirmationToken']}.")
    return outcome


def _leasable(service: Service, call: Call, arguments: takes.Lease) -> Secret:
    return service.find(call, "agent:lease:acquire", arguments.secret_id)


@tool("vault_lease_secret", "Lease a secret", "agent:lease:acquire", read_only=False, authorise=_leasable)
def lease_secret(service: Service, call: Call, arguments: takes.Lease, secret: Secret) -> Leased:
    """Get a handle that only you can use, and that ends after ttlSeconds or when the secret changes."""
    call.about_to_send()
    lease_id, expires = service.leases.take(call.caller, secret, arguments.ttl_seconds)
    call.targets.append(f"lease:{lease_id}")
    return {
        "leaseId": lease_id,
        "handle": f"{{{{vault:{lease_id}}}}}",
        "secretId": secret.id,
        "vaultId": secret.place.vault_id,
        "ttlSeconds": arguments.ttl_seconds,
        "expiresAt": timestamp(expires),
    }


@tool("vault_revoke_lease", "Revoke a lease", "agent:lease:acquire", read_only=False, idempotent=True)
def revoke_lease(service: Service, call: Call, arguments: takes.Revoke) -> Revoked:
    """End one of your leases. success is false if it had ended already."""
    call.targets.append(f"lease:{arguments.lease_id}")
    return {"success": service.leases.revoke(call.caller, arguments.lease_id), "leaseId": arguments.lease_id}


def _preview_request(service: Service, call: Call, arguments: takes.Proxy, permitted: Permitted) -> Panel:
    return secrets_used(permitted.secrets)


def _preview_command(service: Service, call: Call, arguments: takes.Run, secrets: dict[str, Secret]) -> Panel:
    return secrets_used(secrets.values())


@tool(
    "vault_http_proxy",
    "Send a request with secrets",
    "agent:exec:http_proxy",
    read_only=False,
    destructive=True,
    open_world=True,
    authorise=proxy.permit,
    preview=_preview_request,
)
def http_proxy(service: Service, call: Call, arguments: takes.Proxy, permitted: Permitted) -> Proxied:
    """Send an HTTPS request with a secret that you name as credential. The vault adds it as its policy says, which must
    allow the host, method and path. For several secrets, put each handle alone in its header instead. Credentials are
    masked in the reply. Redirects are not followed.
    """
    return proxy.send(service, call, permitted, arguments)


@tool(
    "vault_run_command",
    "Run a command with secrets",
    "agent:exec:run",
    read_only=False,
    destructive=True,
    open_world=True,
    authorise=running.permit,
    preview=_preview_command,
)
def run_command(service: Service, call: Call, arguments: takes.Run, secrets: dict[str, Secret]) -> Ran:
    """Run one of the commands that vault_status lists, on the server. args fills its parameters in order, and env maps
    its variables to handles. Values are scrubbed from the output.
    """
    return running.run(service, call, arguments, secrets)


inject_env = replace(
    run_command, name="vault_inject_env", alias_of=run_command.name, description="The same as vault_run_command."
)


def _writable(action: Action, service: Service, call: Call, arguments: takes.NewItem) -> Destination | Redeemable:
    if token := _token(call, arguments):
        return redeeming.redeemable(service, call, token, (action, arguments.secret_id or arguments.name))
    return storing.destination(service, call, arguments)


@tool(
    "vault_generate_and_store_secret",
    "Generate a secret",
    "secrets:create",
    read_only=False,
    authorise=partial(_writable, "overwrite_secret"),
    preview=_require_the_request,
)
def generate_secret(
    service: Service, call: Call, arguments: takes.Generate, found: Destination | Redeemable
) -> Stored | Pending:
    """Store a random secret and get its handle. Replacing one that you did not generate needs approval."""
    if isinstance(found, Redeemable):
        return cast(Stored | Pending, redeeming.carry_out(service, call, found))
    vault, current = found
    draft = storing.draft_of(service, call, vault, current, arguments)
    if current and current.metadata.creator != call.caller.id:
        return _hand_over(service, call, asking.ask(service, call, "overwrite_secret", vault, current, draft, ""))
    place = current or new_id("sec", service.clients.clock())
    return storing.store(service, call, vault, place, draft, storing.generate(draft), call.caller.id)


@tool(
    "vault_prompt_secret_oob",
    "Ask a person for a secret",
    "secrets:create",
    read_only=False,
    authorise=partial(_writable, "enter_secret"),
    preview=_require_the_request,
)
def prompt_secret(
    service: Service, call: Call, arguments: takes.Prompt, found: Destination | Redeemable
) -> Stored | Pending:
    """Get a link at which a person types a secret that you never see; never ask for one in chat. Then poll
    vault_confirm_action for its handle.
    """
    if isinstance(found, Redeemable):
        return cast(Stored | Pending, redeeming.carry_out(service, call, found))
    vault, current = found
    draft = storing.draft_of(service, call, vault, current, arguments)
    return _hand_over(
        service, call, asking.ask(service, call, "enter_secret", vault, current, draft, arguments.prompt_message or "")
    )


def _deletable(service: Service, call: Call, arguments: takes.Delete) -> Secret | Redeemable:
    if token := _token(call, arguments):
        return redeeming.redeemable(service, call, token, ("delete_secret", arguments.secret_id))
    return redeeming.deletable(service, call, arguments.secret_id)


@tool(
    "vault_delete_secret",
    "Delete a secret",
    "secrets:delete",
    read_only=False,
    destructive=True,
    authorise=_deletable,
    preview=_require_the_request,
)
def delete_secret(
    service: Service, call: Call, arguments: takes.Delete, found: Secret | Redeemable
) -> Deleted | Pending:
    """Ask to delete a secret. A person must approve at the link; then call vault_confirm_action."""
    if isinstance(found, Redeemable):
        return cast(Deleted | Pending, redeeming.carry_out(service, call, found))
    secret = redeeming.undeleted(found)
    return _hand_over(
        service, call, asking.ask(service, call, "delete_secret", secret.vault, secret, None, arguments.reason or "")
    )


def _confirmable(service: Service, call: Call, arguments: takes.Confirm) -> Redeemable:
    if arguments.approved:
        return redeeming.redeemable(service, call, arguments.confirmation_token)
    # Cancelling needs no right to the secret.
    return Redeemable(asking.own_case(service, call, arguments.confirmation_token))


@tool(
    "vault_confirm_action",
    "Poll or cancel a request",
    "secrets:create",
    "secrets:delete",
    "secrets:reveal",
    read_only=False,
    destructive=True,
    authorise=_confirmable,
    preview=_require_the_request,
)
def confirm_action(
    service: Service, call: Call, arguments: takes.Confirm, found: Redeemable
) -> Pending | Stored | Revealed | Deleted | Cancelled:
    """Check on a request that waits for a person, and carry it out once they have approved. You cannot approve it
    yourself. approved: false cancels it.
    """
    if arguments.approved:
        return redeeming.carry_out(service, call, found)
    return asking.cancel(service, asking.found(found.case))


def _hand_over(service: Service, call: Call, request: VaultRequest) -> Pending:
    outcome = asking.pending(service, call, request)
    call.offer_link(
        outcome["url"], "An agent's request to the vault needs you. Sign in to see it and decide.", request.token
    )
    return outcome


TOOLS = (
    *(status, search, list_tags, get_secret, lease_secret, revoke_lease, http_proxy, run_command, inject_env),
    *(generate_secret, prompt_secret, delete_secret, confirm_action),
)
