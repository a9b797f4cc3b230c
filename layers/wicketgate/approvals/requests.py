"""Requests and decisions as they are stored, at format 2. Format 1 lacks the fields that have defaults here."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from wicketgate.config.base import Section

TOKEN_PATTERN = r"(?:conf_|ask\.[a-z][a-z0-9_-]{0,39}\.)[0-9a-f]{32}"  # noqa: S105
"""A rule's request has the second form, which names its family."""
APPROVAL_SECONDS = 5 * 60
ENTRY_SECONDS = 15 * 60
REMEMBERED_SECONDS = 3600
"""How long a refusal blocks the same request, and how long a typed value waits to be collected."""
LARGEST_VALUE_BYTES = 65_536

Seconds = Annotated[float, Field(ge=0, lt=1e10)]
"""A time that can be compared, added to and printed."""


class Row(Section):
    label: str
    texts: tuple[str, ...]
    is_code: bool = False
    is_block: bool = False
    """Its lines and indentation matter."""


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
    created: Seconds
    expires: Seconds
    description: Description | None = None
    family: str | None = None
    tool: str | None = None
    requester_address: str | None = None
    """As the caller's token gave it, if it did."""
    approver_groups: tuple[str | None, ...] = (None,)
    """Whoever decides must be in all of them. None stands for the console's own approvers."""
    bars_requester: bool = False
    use_seconds: Annotated[int, Field(ge=0, lt=1e10)] | None = None
    """How long an approval can be used after it is given. Without it, use must come before the request expires."""
    config: str | None = None
    """The digest of the config, if the request is void under any other."""

    def usable_until(self, approved_at: float) -> float:
        if self.use_seconds is not None:
            return approved_at + self.use_seconds
        # A value that someone took the trouble to type can wait longer than a yes.
        return self.expires + (REMEMBERED_SECONDS if self.action == "enter_secret" else 0)


class SealedValue(Section):
    """Made by the browser, in base64. AES-256-GCM, with the request's token as AAD and the tag at the end."""

    wrapped_key: str
    """RSA-OAEP with SHA-256, to the entry key."""
    iv: str
    ciphertext: str


class Decision(Section):
    v: Literal[1, 2] = 2
    request_hash: str
    approved: bool
    approver: str
    approver_aliases: tuple[str, ...] = ()
    """Other IDs under which an operator may suspend them."""
    time: float
    hosts: tuple[str, ...] = ()
    """For a typed value, those of the entry's hosts that the person confirmed."""
    value: SealedValue | None = None
    reason: str = ""
    """Why it was refused, which the agent is told."""

    @property
    def approver_ids(self) -> tuple[str, ...]:
        return (self.approver, *self.approver_aliases)
