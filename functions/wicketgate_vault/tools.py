"""The family's tools, with the names and arguments of llm-vault-mcp."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from wicketgate.call import Call
from wicketgate.errors import ToolError
from wicketgate.ids import new_id, timestamp
from wicketgate.tools import KEY_ARGUMENT, tool
from wicketgate_vault import arguments as takes
from wicketgate_vault import asking, browsing, proxy, redeeming, running, storing
from wicketgate_vault.manifest import VAULT_SCOPES
from wicketgate_vault.requests import VaultRequest
from wicketgate_vault.results import Found, Leased, Outcome, Proxied, Ran, Revoked, Status, TagList
from wicketgate_vault.service import GrantedSecrets, Service
from wicketgate_vault.store.secrets import Secret

Check = Callable[[Service, Call, Any], object]


def _changing(check: Check | None, **hints: bool) -> dict[str, Any]:
    """Each tool checks as it runs. Only a call with a key can be answered without running, and needs it beforehand."""

    def authorise(service: Service, call: Call, arguments: object) -> None:
        if check and KEY_ARGUMENT in call.arguments:
            check(service, call, arguments)

    return {"read_only": False, "idempotent": False, "authorise": authorise} | hints


@tool("vault_status", "Get the vault's status", *VAULT_SCOPES)
def status(service: Service, call: Call, arguments: takes.NoArguments) -> Status:
    """List your vaults, scopes and live leases, the hosts that you may name, and the commands that you can run."""
    return browsing.status(service, call)


@tool("vault_search", "Search secrets", "secrets:read")
def search(service: Service, call: Call, arguments: takes.Search) -> Found:
    """Find secrets by name, description or tag. Gives each one's policy and handle, never its value. Use a handle with
    vault_http_proxy or vault_run_command.
    """
    return browsing.search(service, call, arguments)


@tool("vault_list_tags", "List tags", "secrets:read")
def list_tags(service: Service, call: Call, arguments: takes.InVault) -> TagList:
    """List the tags of your secrets."""
    return browsing.list_tags(service, call, arguments)


@tool("vault_get_secret", "Get a secret's handle", "secrets:read", uses_secret=True)
def get_secret(service: Service, call: Call, arguments: takes.Get) -> Outcome:
    """Get a secret's handle. requestRawPlaintext is for emergencies: it needs the secret's permission, a
    breakGlassReason and a person's approval.
    """
    if not arguments.request_raw_plaintext:
        return redeeming.described(service.find(call, "secrets:read", arguments.secret_id))
    if arguments.confirmation_token:
        outcome = redeeming.redeem(
            service, call, arguments.confirmation_token, "break_glass_reveal", arguments.secret_id
        )
    else:
        if arguments.break_glass_reason:
            call.notes["reason"] = arguments.break_glass_reason
        secret = redeeming.revealable(service, call, arguments.secret_id)
        if not arguments.break_glass_reason:
            raise ToolError("INVALID_ARGUMENT", "Give a breakGlassReason. A person will read it, and it is recorded.")
        request = asking.ask(
            service, call, "break_glass_reveal", secret.vault, secret, None, arguments.break_glass_reason
        )
        outcome = asking.pending(service, call, request)
    if "prompt" in outcome:
        raise ToolError("OOB_APPROVAL_REQUIRED", f"{outcome['prompt']} It is {outcome['confirmationToken']}.")
    return outcome


def _leasable(service: Service, call: Call, arguments: takes.Lease) -> Secret:
    return service.find(call, "agent:lease:acquire", arguments.secret_id)


@tool("vault_lease_secret", "Lease a secret", "agent:lease:acquire", **_changing(_leasable))
def lease_secret(service: Service, call: Call, arguments: takes.Lease) -> Leased:
    """Get a handle that only you can use, and that ends after ttlSeconds or when the secret changes."""
    secret = _leasable(service, call, arguments)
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


@tool("vault_revoke_lease", "Revoke a lease", "agent:lease:acquire", **_changing(None, idempotent=True))
def revoke_lease(service: Service, call: Call, arguments: takes.Revoke) -> Revoked:
    """End one of your leases. success is false if it had ended already."""
    call.targets.append(f"lease:{arguments.lease_id}")
    return {"success": service.leases.revoke(call.caller, arguments.lease_id), "leaseId": arguments.lease_id}


@tool(
    "vault_http_proxy",
    "Send a request with secrets",
    "agent:exec:http_proxy",
    **_changing(proxy.permit, destructive=True, open_world=True),
)
def http_proxy(service: Service, call: Call, arguments: takes.Proxy) -> Proxied:
    """Send an HTTPS request with a secret that you name as credential. The vault adds it as its policy says, which must
    allow the host, method and path. For several secrets, put each handle alone in its header instead. Credentials are
    masked in the reply. Redirects are not followed.
    """
    return proxy.send(service, call, proxy.permit(service, call, arguments), arguments)


@tool(
    "vault_run_command",
    "Run a command with secrets",
    "agent:exec:run",
    **_changing(running.permit, destructive=True, open_world=True),
)
def run_command(service: Service, call: Call, arguments: takes.Run) -> Ran:
    """Run one of the commands that vault_status lists, on the server. args fills its parameters in order, and env maps
    its variables to handles. Values are scrubbed from the output.
    """
    return running.run(service, call, arguments)


inject_env = replace(run_command, name="vault_inject_env", description="The same as vault_run_command.")


@tool("vault_generate_and_store_secret", "Generate a secret", "secrets:create", **_changing(storing.destination))
def generate_secret(service: Service, call: Call, arguments: takes.Generate) -> Outcome:
    """Store a random secret and get its handle. Replacing one that you did not generate needs approval."""
    if token := arguments.confirmation_token or call.request_state:
        return redeeming.redeem(service, call, token, "overwrite_secret", arguments.secret_id)
    vault, current = storing.destination(service, call, arguments)
    draft = storing.draft_of(service, call, vault, current, arguments)
    if current and current.metadata.creator != call.caller.id:
        return _hand_over(service, call, asking.ask(service, call, "overwrite_secret", vault, current, draft, ""))
    place = current or new_id("sec", service.clients.clock())
    return storing.store(service, call, vault, place, draft, storing.generate(draft), call.caller.id)


@tool("vault_prompt_secret_oob", "Ask a person for a secret", "secrets:create", **_changing(storing.destination))
def prompt_secret(service: Service, call: Call, arguments: takes.Prompt) -> Outcome:
    """Get a link at which a person types a secret that you never see; never ask for one in chat. Then poll
    vault_confirm_action for its handle.
    """
    if token := arguments.confirmation_token or call.request_state:
        return redeeming.redeem(service, call, token, "enter_secret", arguments.secret_id)
    vault, current = storing.destination(service, call, arguments)
    draft = storing.draft_of(service, call, vault, current, arguments)
    return _hand_over(
        service, call, asking.ask(service, call, "enter_secret", vault, current, draft, arguments.prompt_message or "")
    )


def _may_delete(service: Service, call: Call, arguments: takes.Delete) -> None:
    # Not `find`: once the deletion has happened, its replay is about a secret that no longer shows.
    granted = GrantedSecrets(call.rights.require("secrets:delete"))
    secrets = filter(None, (service.store.get(vault, arguments.secret_id) for vault in granted.vaults))
    if not any(granted.includes(secret.vault, secret.metadata.name) for secret in secrets):
        service.find(call, "secrets:delete", arguments.secret_id)


@tool("vault_delete_secret", "Delete a secret", "secrets:delete", **_changing(_may_delete, destructive=True))
def delete_secret(service: Service, call: Call, arguments: takes.Delete) -> Outcome:
    """Ask to delete a secret. A person must approve at the link; then call vault_confirm_action."""
    if token := arguments.confirmation_token or call.request_state:
        return redeeming.redeem(service, call, token, "delete_secret", arguments.secret_id)
    secret = service.find(call, "secrets:delete", arguments.secret_id)
    return _hand_over(
        service, call, asking.ask(service, call, "delete_secret", secret.vault, secret, None, arguments.reason or "")
    )


def _may_confirm(service: Service, call: Call, arguments: takes.Confirm) -> None:
    case = service.approvals.get(arguments.confirmation_token)
    if case and case.request.requester == call.caller.id and arguments.approved:
        request = asking.request_of(case)
        scope = {"delete_secret": "secrets:delete", "break_glass_reveal": "secrets:reveal"}.get(
            request.action, "secrets:create"
        )
        named = request.secret or request.draft
        for needed in (scope, "secrets:update") if request.secret and request.draft else (scope,):
            if not (named and GrantedSecrets(call.rights.require(needed)).includes(request.vault, named.name)):
                raise ToolError("FORBIDDEN", f"No grant gives you {needed} for that secret any longer.")


@tool(
    "vault_confirm_action",
    "Poll or cancel a request",
    "secrets:create",
    "secrets:delete",
    "secrets:reveal",
    **_changing(_may_confirm, destructive=True),
)
def confirm_action(service: Service, call: Call, arguments: takes.Confirm) -> Outcome:
    """Check on a request that waits for a person, and carry it out once they have approved. You cannot approve it
    yourself. approved: false cancels it.
    """
    case = asking.own_case(service, call, arguments.confirmation_token)
    return redeeming.carry_out(service, call, case) if arguments.approved else asking.cancel(service, case)


def _hand_over(service: Service, call: Call, request: VaultRequest) -> Outcome:
    outcome = asking.pending(service, call, request)
    call.offer_link(
        outcome["url"], "An agent's request to the vault needs you. Sign in to see it and decide.", request.token
    )
    return outcome


TOOLS = (
    *(status, search, list_tags, get_secret, lease_secret, revoke_lease, http_proxy, run_command, inject_env),
    *(generate_secret, prompt_secret, delete_secret, confirm_action),
)
