"""Handles that an agent puts into headers or `basicAuth` itself. Text around one could move a host's cut into it."""

import re
import shlex
from dataclasses import dataclass

from wicketgate.errors import ToolError, shorten
from wicketgate_vault.arguments import BasicAuth
from wicketgate_vault.policy import SLOT
from wicketgate_vault.proxy.request import invalid
from wicketgate_vault.service import HANDLE, handle_id
from wicketgate_vault.store.secrets import Secret

SCHEME = re.compile(r"(?:bearer|basic|token|bot|ssws|key|api-?key|oauth|splunk|geniekey) ", re.IGNORECASE | re.ASCII)
"""A well-known scheme, and the one space after it."""
_PLAIN_WORD = re.compile(r"(?:[A-Za-z0-9][\w.@+/\\-]{0,79})?", re.ASCII)


@dataclass(frozen=True)
class InHeader:
    secret: Secret
    header: str
    template: str


@dataclass(frozen=True)
class InBasic:
    username: Secret | str
    password: Secret | str

    @property
    def secrets(self) -> list[Secret]:
        return [half for half in (self.username, self.password) if isinstance(half, Secret)]


def in_header(header: str, text: str, secrets: dict[str, Secret]) -> InHeader | None:
    """None if the text holds no handle."""
    if not (matches := list(HANDLE.finditer(text))):
        return None
    if len(matches) > 1:
        raise invalid(f"the header {shorten(header)} holds several handles, and a header can carry only one")
    secret = secrets[handle_id(matches[0])]
    before, after = text[: matches[0].start()], text[matches[0].end() :]
    _check_header(secret, header)
    template = f"{before}{SLOT}{after}"
    policy = secret.metadata.policy
    is_usual = not after and (not before or SCHEME.fullmatch(before))
    if template != policy.template and (policy.has_fixed_form or not is_usual):
        raise _denied(secret, "that text around its handle", f"--template {_quoted(template)}")
    return InHeader(secret, header, template)


def in_basic(basic: BasicAuth, secrets: dict[str, Secret]) -> InBasic:
    halves = _half(basic.username, secrets), _half(basic.password, secrets)
    placed = InBasic(*halves)
    if not placed.secrets:
        raise invalid("basicAuth must hold a handle as its username or password")
    for secret in placed.secrets:
        _check_header(secret, "authorization")
        policy, user = secret.metadata.policy, placed.username if isinstance(placed.username, str) else SLOT
        if policy.has_fixed_form:
            is_allowed = user == policy.basic_user and (user != SLOT or placed.password == "")
        else:
            is_allowed = all(_PLAIN_WORD.fullmatch(half) for half in halves if isinstance(half, str))
        if not is_allowed:
            raise _denied(secret, "that text beside its handle", f"--basic-user {_quoted(user)}")
    return placed


def _half(text: str, secrets: dict[str, Secret]) -> Secret | str:
    if match := HANDLE.fullmatch(text):
        return secrets[handle_id(match)]
    if HANDLE.search(text):
        raise invalid("in basicAuth, a handle must be the whole username or the whole password")
    return text


def _check_header(secret: Secret, header: str) -> None:
    policy = secret.metadata.policy
    if not policy.takes_handles:
        raise ToolError("POLICY_DENIED", f"{secret.id} works only as `credential`. Name it there, and in no header.")
    if header not in policy.headers:
        raise ToolError(
            "POLICY_DENIED",
            f"{secret.id} may not be sent in the header {shorten(header)}. Its policy allows: "
            f"{', '.join(policy.headers) or 'none'}. Name it as `credential`, and the vault will place it.",
        )


def _denied(secret: Secret, what: str, option: str) -> ToolError:
    return ToolError(
        "POLICY_DENIED",
        f"{secret.id} may not be sent with {what}. Name it as `credential`, and the vault will place it. If the host "
        f"needs this form, the operator can allow it with: wicketgate vault policy {secret.id} {option}",
    )


def _quoted(text: str) -> str:
    """The agent's text, for a command that a person may paste into a shell."""
    return shlex.quote(shorten(text, 256))
