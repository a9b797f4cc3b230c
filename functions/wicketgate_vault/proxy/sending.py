"""Sends a permitted request, once."""

from wicketgate.call import Call
from wicketgate.errors import ToolError
from wicketgate.outbound import OutboundError
from wicketgate_vault.arguments import Proxy
from wicketgate_vault.proxy.masking import Masker
from wicketgate_vault.proxy.permitting import Permitted
from wicketgate_vault.proxy.placing import place
from wicketgate_vault.proxy.replies import READ_BYTES, show
from wicketgate_vault.results import Proxied
from wicketgate_vault.service import Service

_SECONDS_TO_SCRUB = 2


def send(service: Service, call: Call, permitted: Permitted, arguments: Proxy) -> Proxied:
    deadline = call.deadline.sparing(min(_SECONDS_TO_SCRUB, call.deadline.remaining / 4))
    values, first = service.values(call, permitted.secrets), permitted.secrets[0]
    # Only now, so that the grant, the lease and the state have been checked before the cache of tokens is.
    exchange, token_key = first.metadata.policy.exchange, (first.id, first.edition)
    minted = service.minter.token(token_key, exchange, values[first.id].decode(), deadline) if exchange else None
    placed = place(permitted, values, minted)
    masker = Masker(placed, [secret.metadata.policy for secret in permitted.secrets])
    call.about_to_send()
    try:
        response = service.outbound.send(
            arguments.method,
            placed.url,
            headers=placed.headers,
            body=permitted.request.body,
            deadline=deadline,
            max_bytes=READ_BYTES,
            allow_cut=True,
        )
    except OutboundError as error:
        cause = masker.scrubber.scrub_text(str(error))
        if not error.sent:
            call.was_not_sent()
            raise ToolError(
                "REQUEST_REFUSED" if error.kind == "refused" else "UPSTREAM_UNAVAILABLE", f"Nothing was sent: {cause}."
            ) from None
        if arguments.method in ("GET", "HEAD"):
            raise ToolError("UPSTREAM_ERROR", f"The request was sent, but {cause}.") from None
        raise ToolError(
            "OUTCOME_UNKNOWN", f"The request was sent, but {cause}. Check its effect before you repeat it."
        ) from None
    if minted and response.status == 401:
        service.minter.doubt(token_key)
    return show(response, placed, masker, arguments)
