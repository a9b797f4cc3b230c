"""Where a secret may go, and in what form. It is encrypted with the metadata, so it cannot be edited in the table."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from wicketgate.credentials.exchanges import Exchange
from wicketgate.credentials.sigv4 import SigV4, check_keys
from wicketgate_vault.config import HostRule

Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]
SLOT = "{}"
"""Stands for the value in a template, a path or a Basic user name."""

_PATH = re.compile(r"(/([A-Za-z0-9._~!$&'()*+,=:@-]|%[0-9A-Fa-f]{2})*)+")
# Encoded dot, slash, backslash, semicolon, percent sign, and control characters.
_HIDDEN_STRUCTURE = re.compile(r"%(2e|2f|5c|3b|25|[01][0-9a-f]|7f|c0|c1)", re.IGNORECASE)


def is_canonical_path(path: str) -> bool:
    """Whether every server reads it alike, so that a prefix says where it leads."""
    segments = path.split("/")[1:]
    return (
        bool(_PATH.fullmatch(path))
        and not _HIDDEN_STRUCTURE.search(path)
        and not any(segment.startswith("..") or segment == "." for segment in segments)
        and all(segments[:-1])
    )


def _check_prefix(prefix: str) -> str:
    if not is_canonical_path(prefix):
        raise ValueError("must be a plain path such as /v1/repos")
    return prefix


def _check_template(template: str) -> str:
    if template.count(SLOT) != 1 or not re.fullmatch("[!-~]([ -~]{0,254}[!-~])?", template):
        raise ValueError("must be one short line of ASCII with {} once, such as 'Token token={}'")
    return template


def _check_path_template(template: str) -> str:
    if template.count(SLOT) != 1 or template.endswith("/") or not is_canonical_path(template.replace(SLOT, "x")):
        raise ValueError("must be the start of a path with {} once and no closing slash, such as '/bot{}'")
    return template


def _check_basic_user(user: str) -> str:
    if ":" in user or not user.isprintable() or len(user) > 256 or (SLOT in user and user != SLOT):
        raise ValueError("must be a user name without a colon, or '{}' to send the value as the name")
    return user


def _spelt(settings: BaseModel) -> str:
    def spelt(value: Any) -> str:
        if isinstance(value, dict):
            return " ".join(f"{name}={level}" for name, level in value.items())
        return " ".join(value) if isinstance(value, tuple) else str(value)

    return ", ".join(f"{name} {spelt(value)}" for name, value in settings if value)


_HeaderName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z0-9_-]{1,64}$")]
_FORMS = ("template", "basic_user", "in_query", "in_path", "sigv4")


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    hosts: tuple[HostRule, ...] = Field((), max_length=32)
    headers: tuple[_HeaderName, ...] = Field(("authorization",), max_length=32)
    """Those that may hold its handle. The vault itself uses the first."""
    template: Annotated[str, AfterValidator(_check_template)] | None = None
    basic_user: Annotated[str, AfterValidator(_check_basic_user)] | None = None
    in_query: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]{1,64}$")] | None = None
    in_path: Annotated[str, AfterValidator(_check_path_template)] | None = None
    sigv4: SigV4 | None = None
    exchange: Exchange | None = None
    """With one, the value stays in the vault, and the token that it buys travels in its place."""
    methods: tuple[Method, ...] = ("GET", "HEAD")
    """An allowed host can be made to store a value and show it later, so writing is not the default."""
    paths: tuple[Annotated[str, AfterValidator(_check_prefix)], ...] = Field((), max_length=32)
    """Prefixes of whole segments. With none, every path is allowed."""
    reply_headers: tuple[_HeaderName, ...] = Field((), max_length=32)
    """Shown to the agent besides the usual ones."""
    reply_fields: tuple[_HeaderName, ...] = Field((), max_length=32)
    """Left unmasked, although their names suggest a credential."""
    commands: tuple[str, ...] = ()
    lease_required: bool = False
    reveal: bool = False

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if len(forms := [name for name in _FORMS if getattr(self, name) is not None]) > 1:
            raise ValueError(f"a value travels in one form, so {forms[0]} and {forms[1]} exclude each other")
        if forms and forms != ["template"] and self.headers != ("authorization",):
            raise ValueError(f"{forms[0]} already says where the value goes, so it takes no header")
        if self.exchange and self.sigv4:
            raise ValueError("a secret either signs requests or is exchanged for a token")
        return self

    def changed(self, changes: dict[str, Any]) -> dict[str, Any]:
        """The fields after a change, not yet validated. A new form takes the place of the old one."""
        fields = self.model_dump()
        given = {name for name, value in changes.items() if value is not None}
        if given.intersection(_FORMS) - {"template"}:
            fields |= dict.fromkeys(_FORMS) | {"headers": ("authorization",)}
        elif given.intersection(("template", "headers")):
            fields |= dict.fromkeys(_FORMS) | {"template": self.template}
        if "sigv4" in given:
            fields["exchange"] = None
        elif "exchange" in given:
            fields["sigv4"] = None
        return fields | changes

    @property
    def takes_handles(self) -> bool:
        """Whether an agent may put its handle in a header, besides naming it as `credential`."""
        return not (self.in_query or self.in_path or self.exchange or self.sigv4)

    @property
    def has_fixed_form(self) -> bool:
        """If not, a handle may also stand alone, after a well-known scheme, or in a plain Basic pair."""
        return self.template is not None or self.basic_user is not None

    def header_template(self, header: str) -> str:
        return self.template or (f"Bearer {SLOT}" if header == "authorization" else SLOT)

    @property
    def form(self) -> str:
        """How the vault sends it, for a person to read."""
        if self.sigv4:
            return f"an AWS signature ({_spelt(self.sigv4)})"
        if self.exchange:
            return f"{self._place.replace(SLOT, 'TOKEN')} ({_spelt(self.exchange)})"
        return self._place.replace(SLOT, "VALUE")

    @property
    def _place(self) -> str:
        if self.in_query:
            return f"?{self.in_query}={SLOT}"
        if self.in_path:
            return f"{self.in_path}/..."
        if self.basic_user is not None:
            return f"Basic {SLOT}:" if self.basic_user == SLOT else f"Basic {self.basic_user}:{SLOT}"
        return f"{self.headers[0].title()}: {self.header_template(self.headers[0])}" if self.headers else "no header"

    def check_value(self, value: str) -> None:
        """Raises ValueError, quoting nothing, if the value is not what the exchange or the signer needs."""
        from wicketgate.credentials.minting import check_secret

        if self.exchange:
            check_secret(self.exchange, value)
        if self.sigv4:
            check_keys(value)

    def allows_path(self, path: str) -> bool:
        inside = (f"{path}/".startswith(f"{prefix.rstrip('/')}/") for prefix in self.paths)
        if self.paths:
            return is_canonical_path(path) and any(inside)
        # Dot segments would lead out from under a value in the path, or make a host repeat it in a redirect.
        return self.in_path is None or is_canonical_path(path)
