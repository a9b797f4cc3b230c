"""The answers to an HTTP request that goes no further."""

from starlette.responses import JSONResponse, Response

from wicketgate.oidc.issuers import IssuerUnavailable


def refusal(status: int, error: str, description: str, headers: dict[str, str] | None = None, **more: str) -> Response:
    """The body explains itself, because a gateway may rename WWW-Authenticate."""
    return JSONResponse({"error": error, "error_description": description, **more}, status, headers)


def unavailable(error: IssuerUnavailable) -> Response:
    return refusal(503, "temporarily_unavailable", str(error), {"Retry-After": "10"})
