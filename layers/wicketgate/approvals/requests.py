"""Requests as they are stored, at format 2, which added `description`, and decisions, at format 1."""

from typing import Literal

from pydantic import ConfigDict

from wicketgate.config.base import Section

TOKEN_PATTERN = "conf_[0-9a-f]{32}"  # noqa: S105
APPROVAL_SECONDS = 5 * 60
ENTRY_SECONDS = 15 * 60
REMEMBERED_SECONDS = 3600
"""How long a refusal blocks the same request, and how long a typed value waits to be collected."""
LARGEST_VALUE_BYTES = 65_536


class Row(Section):
    label: str
    texts: tuple[str, ...]
    is_code: bool = False


class Panel(Section):
    heading: str
    rows: tuple[Row, ...]
    is_agents_words: bool = False


class ValueEntry(Section):
    """Asks the person to type a value, which only the family can open."""

    hosts: tuple[str, ...]
    """Those that the person can confirm as places where it may go."""
    by_requester: bool
    """The person whose agent asks may type it, even if they are no approver."""


class Description(Section):
    """All that the console shows of a request. Whoever acts on one must check that this describes it."""

    title: str
    effect: str
    button: str
    is_destructive: bool
    facts: tuple[Row, ...] = ()
    panels: tuple[Panel, ...] = ()
    entry: ValueEntry | None = None
    targets: tuple[str, ...] = ()
    """For the audit record of the decision."""


class Request(Section):
    """A family adds what it needs in order to carry the request out."""

    model_config = ConfigDict(extra="allow")

    v: Literal[1, 2] = 2
    token: str
    action: str
    requester: str
    client: str | None
    reason: str
    """The agent's words."""
    created: float
    expires: float
    description: Description | None = None


class SealedValue(Section):
    """Made by the browser, in base64. AES-256-GCM, with the request's token as AAD and the tag at the end."""

    wrapped_key: str
    """RSA-OAEP with SHA-256, to the entry key."""
    iv: str
    ciphertext: str


class Decision(Section):
    v: Literal[1] = 1
    request_hash: str
    approved: bool
    approver: str
    time: float
    hosts: tuple[str, ...] = ()
    """For a typed value, those of the entry's hosts that the person confirmed."""
    value: SealedValue | None = None
