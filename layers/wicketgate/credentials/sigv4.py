"""AWS Signature Version 4, with stored keys alone, for one service and region."""

import hashlib
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

from pydantic import AfterValidator, StringConstraints

from wicketgate.config.base import Section
from wicketgate.credentials import aws_operations
from wicketgate.credentials.aws_operations import TARGET, denied, header_name
from wicketgate.credentials.token_requests import json_object
from wicketgate.errors import ToolError, shorten

_S3_SERVICES = ("s3", "s3-object-lambda", "s3-outposts")
_SIGNATURE_PARTS = re.compile(
    "x-amz-(algorithm|content-sha256|credential|date|expires|security-token|signature|signedheaders)"
)
# Given a Date, botocore would put the time of signing there. Proxies rewrite Accept-Encoding.
_UNSIGNED_HEADERS = ("date", "accept-encoding")


def _check_listable(name: str) -> str:
    if not re.fullmatch("x-amz-[a-z0-9-]{1,100}", name):
        raise ValueError("must be a header's name that starts with x-amz-")
    if name == TARGET or _SIGNATURE_PARTS.fullmatch(name):
        raise ValueError("cannot be listed, because the signer sets it or the list of actions governs it")
    return name


_Label = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9.-]{0,62}$")]


class SigV4(Section):
    service: _Label
    region: _Label
    actions: tuple[Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9]{1,128}$")], ...] = ()
    """Operations by their bare names, such as GetItem."""
    amz_headers: tuple[Annotated[str, StringConstraints(to_lower=True), AfterValidator(_check_listable)], ...] = ()


@dataclass(frozen=True, repr=False)
class Signed:
    url: str
    headers: dict[str, str]
    """To send beside those that were signed."""
    sensitive: tuple[str, ...]


def check_request(policy: SigV4, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> None:
    """Raises POLICY_DENIED unless the policy allows whatever AWS could take the request to mean."""
    parts = urlsplit(url)
    if {".", ".."} & set(unquote(parts.path).split("/")):
        raise denied("The path of a signed request cannot have a . or .. segment.")
    _check_names(policy, headers, parts.query)
    by_path = aws_operations.in_path(parts.path)
    named = by_path | aws_operations.in_headers(headers) | aws_operations.in_parameters(parts.query)
    # What is PUT to S3 is an object or a document, and is never read as a form.
    if body and not (policy.service in _S3_SERVICES and method == "PUT"):
        named |= aws_operations.in_body(headers, body)
    allowed = f"The policy allows {shorten(', '.join(policy.actions), 500) or 'none'}; the operator can add more."
    if unlisted := named.difference(policy.actions):
        raise denied(f'The request names the AWS operation "{shorten(min(unlisted))}". {allowed}')
    if policy.actions and not named:
        raise denied(f"The request must name its operation, by Action or X-Amz-Target. {allowed}")
    # A REST API goes by method and path, and would ignore a listed Action that was added as a decoy.
    plain_path = parts.path in ("", "/") or re.fullmatch(r"/service/[\w.-]+/operation/\w+", parts.path)
    if named and not (method in ("GET", "POST") and plain_path):
        raise denied("A request that names its operation must be a GET or POST to / or to /service/S/operation/O.")


def _check_names(policy: SigV4, headers: Mapping[str, str], query: str) -> None:
    names = {header_name(name) for name in headers}
    if "authorization" in names:
        raise denied("A signed request cannot have an Authorization header of its own. Leave it out.")
    names = (names - {TARGET}) | {header_name(name) for name, _ in aws_operations.parameters(query)}
    if unlisted := {name for name in names if name.startswith("x-amz-")}.difference(policy.amz_headers):
        raise denied(f"The policy does not list {shorten(min(unlisted))}. Leave it out, or ask the operator.")


def check_keys(secret: str) -> None:
    """Raises ValueError, quoting nothing, if the secret is not a pair of AWS keys."""
    _read_keys(secret)


def _read_keys(secret: str) -> tuple[str, str, str]:
    document = json_object(secret)
    fields = document.get("AccessKey") or document.get("Credentials") or document
    if fields and isinstance(fields, dict):
        key_id, key, token = (fields.get(name) or "" for name in ("AccessKeyId", "SecretAccessKey", "SessionToken"))
    else:
        (key_id, _, key), token = secret.strip().partition(":"), ""
    forms = ((key_id, "[A-Za-z0-9_-]+"), (key, "[!-9;-~]+"), (token, "[!-~]*"))
    if not all(isinstance(value, str) and re.fullmatch(form, value) for value, form in forms):
        raise ValueError(
            "The secret must be KEYID:SECRET, or JSON with AccessKeyId, SecretAccessKey and any SessionToken."
        )
    return key_id, key, token


def sign(policy: SigV4, secret: str, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Signed:
    """A request that an agent has shaped must have passed `check_request`."""
    from botocore.auth import S3SigV4Auth, SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    try:
        key_id, key, token = _read_keys(secret)
    except ValueError as error:
        raise ToolError("UPSTREAM_LOGIN_FAILED", f"{error} The operator must store it again.") from None
    # At DEBUG, botocore logs the session token and the signature.
    logging.getLogger("botocore.auth").setLevel(logging.INFO)
    is_s3 = policy.service in _S3_SERVICES
    url = _canonical(url, is_s3)
    to_sign = {name.lower(): value for name, value in headers.items() if name.lower() not in _UNSIGNED_HEADERS}
    # The host as the outbound client sends it. OpenSearch Serverless and Glacier want the digest, as S3 does.
    to_sign |= {"host": urlsplit(url).netloc.lower(), "x-amz-content-sha256": hashlib.sha256(body or b"").hexdigest()}
    request = AWSRequest(method, url, to_sign, body or b"")
    signer = S3SigV4Auth if is_s3 else SigV4Auth
    signer(Credentials(key_id, key, token or None), policy.service, policy.region).add_auth(request)
    made = {name.lower(): value for name, value in request.headers.items()}
    added = {name: value for name, value in made.items() if name == "authorization" or _SIGNATURE_PARTS.fullmatch(name)}
    signature = added["authorization"].rpartition("=")[2]
    return Signed(url, added, tuple(filter(None, (key, token, signature))))


def _canonical(url: str, is_s3: bool) -> str:
    """botocore signs the query, and S3's path, as they are written, while AWS first encodes them in its own way."""
    parts = urlsplit(url)
    pairs = (pair.replace("+", " ").split("=", 1) for pair in parts.query.split("&") if pair)
    query = "&".join("=".join(quote(unquote_to_bytes(half), safe="") for half in pair) for pair in pairs)
    path = quote(unquote_to_bytes(parts.path)) if is_s3 else parts.path
    return parts._replace(path=path or "/", query=query, fragment="").geturl()
