"""Decides whether a request may carry its secrets."""

from dataclasses import dataclass

from wicketgate.call import Call
from wicketgate.credentials import sigv4
from wicketgate.errors import ToolError, shorten
from wicketgate_vault.arguments import Proxy
from wicketgate_vault.config import covers
from wicketgate_vault.proxy.handles import InBasic, InHeader, in_basic, in_header
from wicketgate_vault.proxy.request import AgentRequest, check_shape, invalid, read_request
from wicketgate_vault.service import HANDLE, Service
from wicketgate_vault.store.secrets import Secret

_SCOPE = "agent:exec:http_proxy"


@dataclass(frozen=True)
class ByPolicy:
    secret: Secret


Placement = ByPolicy | InHeader | InBasic


@dataclass(frozen=True)
class Permitted:
    request: AgentRequest
    secrets: list[Secret]
    placements: list[Placement]


def permit(service: Service, call: Call, arguments: Proxy) -> Permitted:
    request = read_request(arguments)
    destination = f"destination:{request.method} {request.origin}"
    try:
        check_shape(request, arguments)
        permitted = _with_secrets(service, call, request, arguments)
    except ToolError:
        # Without its path: at a host that nobody has allowed, that may be a webhook's secret.
        call.targets.insert(0, destination)
        raise
    call.targets.insert(0, destination + request.path)
    return permitted


def _with_secrets(service: Service, call: Call, request: AgentRequest, arguments: Proxy) -> Permitted:
    basic = arguments.basic_auth
    texts = [*request.headers.values(), *((basic.username, basic.password) if basic else ())]
    if arguments.credential is not None:
        if basic or any(map(HANDLE.search, texts)):
            raise invalid("give either credential, or handles in headers and basicAuth, and not both")
        secret = service.named(call, _SCOPE, arguments.credential)
        _check_destination(secret, request)
        _check_place_is_free(secret, request)
        return Permitted(request, [secret], [ByPolicy(secret)])

    secrets = service.resolve(call, _SCOPE, texts)
    if not secrets:
        raise invalid("name a secret as credential; this is no general proxy")
    for secret in secrets.values():
        _check_destination(secret, request)
    if not HANDLE.search(request.headers.get("authorization", "")):
        _refuse_own_login(request, "authorization")
    in_headers = (in_header(name, text, secrets) for name, text in request.headers.items())
    placements: list[Placement] = [*filter(None, in_headers), *([in_basic(basic, secrets)] if basic else [])]
    return Permitted(request, list(secrets.values()), placements)


def _check_destination(secret: Secret, request: AgentRequest) -> None:
    policy = secret.metadata.policy
    if not any(covers(rule, request.host) for rule in policy.hosts):
        raise _denied(secret, f"to the host {shorten(request.host)}", policy.hosts)
    if request.method not in policy.methods:
        raise _denied(secret, f"with the method {request.method}", policy.methods)
    if not policy.allows_path(request.path):
        where = "to that path, or to one with dot segments or encoded separators"
        raise _denied(secret, where, policy.paths or ("any plain path",))


def _check_place_is_free(secret: Secret, request: AgentRequest) -> None:
    policy = secret.metadata.policy
    if policy.in_query and request.has_parameter(policy.in_query):
        raise invalid(f"the vault adds the parameter {policy.in_query} itself, so leave it out")
    if policy.sigv4:
        sigv4.check_request(policy.sigv4, request.method, request.url, request.headers, request.body)
    if not policy.headers:
        raise _denied(secret, "in any header", ())
    for header in ("authorization", policy.headers[0]):
        _refuse_own_login(request, header)


def _refuse_own_login(request: AgentRequest, header: str) -> None:
    """With one, an agent could have the host file the request, value and all, under its own account."""
    if request.has_header(header):
        raise invalid(f"the vault signs the request in itself, so leave out the header {header}")


def _denied(secret: Secret, what: str, choices: tuple[str, ...]) -> ToolError:
    return ToolError(
        "POLICY_DENIED",
        f"{secret.id} may not be sent {what}. Its policy allows: {', '.join(choices) or 'none'}. "
        "Only the operator can change that.",
    )
