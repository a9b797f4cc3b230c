"""The options for a secret that is exchanged for a token, or that signs requests."""

from typing import Annotated, Any, Literal

import typer

from wicketgate.errors import OperatorError

EMPTY = "none"
Many = list[str] | None
One = str | None

_OAUTH = "Exchanged for an OAuth token (give these together; --oauth-token-url none ends it)"
_GITHUB = "Exchanged for a GitHub App's token (give these together; --github-app none ends it)"
_AWS = "Signs AWS requests (give these together; --aws-service none ends it)"
_Grant = Literal["client-credentials", "jwt-bearer", "refresh-token"]
_Proof = Literal["form", "basic", "private-key"]


def option(panel: str, flag: str, text: str) -> Any:
    return typer.Option(flag, help=text, rich_help_panel=panel, show_default=False)


def minting_changes(
    *,
    token_url: Annotated[One, option(_OAUTH, "--oauth-token-url", "Where the value is exchanged.")] = None,
    grant: Annotated[_Grant | None, option(_OAUTH, "--oauth-grant", "Default: client-credentials.")] = None,
    client_id: Annotated[One, option(_OAUTH, "--oauth-client-id", "For jwt-bearer, the assertion's issuer.")] = None,
    scopes: Annotated[Many, option(_OAUTH, "--oauth-scope", "Repeatable.")] = None,
    subject: Annotated[One, option(_OAUTH, "--oauth-subject", "For jwt-bearer, the user to act as.")] = None,
    audience: Annotated[One, option(_OAUTH, "--oauth-audience", "If client credentials need one.")] = None,
    proof: Annotated[_Proof | None, option(_OAUTH, "--oauth-client-auth", "Default: form.")] = None,
    key_id: Annotated[One, option(_OAUTH, "--oauth-key-id", "The ID of a private key.")] = None,
    app_id: Annotated[One, option(_GITHUB, "--github-app", "The app's ID. The value is its PEM key.")] = None,
    installation: Annotated[One, option(_GITHUB, "--github-installation", "The installation's ID.")] = None,
    repositories: Annotated[Many, option(_GITHUB, "--github-repository", "Without the owner. Repeatable.")] = None,
    permissions: Annotated[Many, option(_GITHUB, "--github-permission", "Such as issues=write. Repeatable.")] = None,
    api_url: Annotated[One, option(_GITHUB, "--github-api-url", "For GitHub Enterprise Server.")] = None,
    service: Annotated[One, option(_AWS, "--aws-service", "The signing name, such as s3 or dynamodb.")] = None,
    aws_region: Annotated[One, option(_AWS, "--aws-region", "The region that requests go to.")] = None,
    actions: Annotated[Many, option(_AWS, "--aws-action", "An allowed Action or X-Amz-Target. Repeatable.")] = None,
    amz_headers: Annotated[Many, option(_AWS, "--aws-header", "An allowed x-amz-* header. Repeatable.")] = None,
) -> dict[str, Any]:
    """The `exchange` or `sigv4` of a policy, if one was given. The policy's own model checks it."""
    oauth = _given(
        kind=grant and grant.replace("-", "_"),
        token_url=token_url,
        scopes=[scope for text in scopes or () for scope in text.split()],
        subject=subject,
        audience=audience,
        client_auth=proof and proof.replace("-", "_"),
        key_id=key_id,
        **{"issuer" if grant == "jwt-bearer" else "client_id": client_id},
    )
    github = _given(
        app_id=app_id,
        installation_id=installation,
        repositories=repositories,
        permissions={name: level for name, _, level in (text.partition("=") for text in permissions or ())},
        api_url=api_url,
    )
    aws = _given(service=service, region=aws_region, actions=actions, amz_headers=amz_headers)
    if sum(map(bool, (oauth, github, aws))) > 1:
        raise OperatorError("The --oauth, --github and --aws options exclude each other. Give one kind.")
    if EMPTY in (token_url, app_id, service):
        return {"sigv4" if aws else "exchange": None}
    if aws:
        _require({"--aws-service": service, "--aws-region": aws_region})
        return {"sigv4": aws}
    if github:
        _require({"--github-app": app_id, "--github-installation": installation, "--github-repository": repositories})
        return {"exchange": {"kind": "github_app"} | github}
    if oauth:
        _require({"--oauth-token-url": token_url, "--oauth-client-id": client_id or grant == "jwt-bearer"})
        return {"exchange": {"kind": "client_credentials"} | oauth}
    return {}


def _require(options: dict[str, object]) -> None:
    if missing := [flag for flag, value in options.items() if not value]:
        raise OperatorError(f"These options are set as a whole, so give {' and '.join(missing)} too.")


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
