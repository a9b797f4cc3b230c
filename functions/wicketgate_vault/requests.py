"""What the vault asks of people, and how the console is to show it."""

from collections.abc import Iterable
from typing import Literal

from wicketgate.approvals.requests import Description, Panel, Request, Row, ValueEntry
from wicketgate.config.base import Section
from wicketgate_vault.policy import Policy
from wicketgate_vault.store.names import spelt_out
from wicketgate_vault.store.secrets import Secret

Action = Literal["enter_secret", "overwrite_secret", "delete_secret", "break_glass_reveal"]

_ALL_ELSE_STAYS = "Its name, description, tags and policy stay as they are, except that it keeps only the hosts below."
# The title, what would happen, and the button that makes it so.
_ACTIONS = {
    "enter_secret": (
        "An agent asks you for a secret",
        "What you type is stored in the vault. The agent gets a handle with which to use it, within the policy below.",
        "Encrypt and store",
    ),
    "overwrite_secret": (
        "An agent asks to replace a secret",
        "A random value takes the place of the present one. Whatever relies on the present value may stop working. "
        + _ALL_ELSE_STAYS,
        "Replace the secret",
    ),
    "delete_secret": (
        "An agent asks to delete a secret",
        "Its handles and leases stop working. An operator can restore it for 30 days.",
        "Delete the secret",
    ),
    "break_glass_reveal": (
        "An agent asks to see a secret",
        "The value itself goes to the agent, and so to its model and its transcript. This cannot be taken back.",
        "Reveal the secret",
    ),
}
_TYPED_REPLACEMENT = (
    "An agent asks you to replace a secret",
    "What you type takes the place of the present value. Whatever relies on that value may stop working. "
    + _ALL_ELSE_STAYS,
    "Encrypt and replace",
)


class Draft(Section):
    """A secret to be stored, in the agent's words. For a replacement, only the hosts and the value's form count."""

    name: str
    description: str
    tags: tuple[str, ...]
    folder_id: str | None
    policy: Policy
    byte_length: int | None = None
    encoding: Literal["hex", "base64url"] | None = None


class Existing(Section):
    id: str
    name: str
    version: int
    source_version: str | None = None
    """Of a link. With `version`, it makes up the edition that was asked about."""
    generation: int | None = None
    """So that an approval does not outlive an emergency stop. Format 1 has none."""

    @classmethod
    def of(cls, secret: Secret) -> "Existing":
        return cls(
            id=secret.id,
            name=secret.metadata.name,
            version=secret.version,
            source_version=secret.source.version_id if secret.source else None,
            generation=secret.metadata.generation,
        )

    def is_still(self, secret: Secret) -> bool:
        now = Existing.of(secret)
        return self == (now.model_copy(update={"generation": None}) if self.generation is None else now)


class VaultRequest(Request):
    action: Action
    vault: str
    secret: Existing | None
    """What would be revealed, deleted or replaced."""
    draft: Draft | None


def describe(request: VaultRequest) -> Description:
    secret, draft, is_typed = request.secret, request.draft, request.action == "enter_secret"
    title, effect, button = _TYPED_REPLACEMENT if is_typed and secret else _ACTIONS[request.action]
    return Description(
        title=title,
        effect=effect,
        button=button,
        is_destructive=secret is not None,
        facts=_rows(
            _code("Vault", [request.vault]),
            _code("Secret", [spelt_out(secret.name), secret.id]) if secret else _text("Secret", "A new one"),
            _text("Version", str(secret.version) if secret else None),
            _text("Version in Secrets Manager", secret.source_version if secret else None),
        ),
        panels=(_agents_words(request), *([_where_it_may_go(draft, is_typed)] if draft else [])),
        entry=ValueEntry(hosts=draft.policy.hosts, by_requester=secret is None) if draft and is_typed else None,
        targets=(f"secret:{secret.id}",) if secret else (),
    )


def secrets_used(secrets: Iterable[Secret]) -> Panel:
    """For a rule's request, whose arguments may give only their IDs."""
    rows = (_code(f"In the vault {each.vault}", [spelt_out(each.metadata.name), each.id]) for each in secrets)
    return Panel(heading="The secrets that it uses", rows=_rows(*rows))


def _agents_words(request: VaultRequest) -> Panel:
    texts: dict[str, str | None] = {"Reason": request.reason or "None given"}
    # A replacement keeps all of these, whatever its draft says.
    if (draft := request.draft) and not request.secret:
        texts |= {"Name": spelt_out(draft.name), "Description": draft.description}
        texts |= {"Tags": ", ".join(draft.tags), "Folder": draft.folder_id}
    rows = _rows(*(_text(label, text) for label, text in texts.items()))
    return Panel(heading="The agent's own words", rows=rows, is_agents_words=True)


def _where_it_may_go(draft: Draft, is_typed: bool) -> Panel:
    policy = draft.policy
    rows = _rows(
        # For a typed value the console offers them to tick.
        None if is_typed and policy.hosts else _code("Hosts", policy.hosts, "None"),
        _code("Sent as", [policy.form]),
        _code("Also in headers", policy.headers[1:]),
        _code("Methods", policy.methods, "None"),
        _code("Paths", policy.paths, "Any"),
        _code("Commands", policy.commands, "None"),
        _text("Needs a lease", "Yes" if policy.lease_required else "No"),
        _text("Can be revealed", "Yes, with an approval each time" if policy.reveal else "No"),
        _text("New value", f"{draft.byte_length} random bytes" if draft.byte_length else None),
    )
    return Panel(heading="Where the value may go", rows=rows)


def _text(label: str, text: str | None) -> Row | None:
    return Row(label=label, texts=(text,)) if text else None


def _code(label: str, texts: Iterable[str], otherwise: str | None = None) -> Row | None:
    listed = tuple(texts)
    return Row(label=label, texts=listed, is_code=True) if listed else _text(label, otherwise)


def _rows(*rows: Row | None) -> tuple[Row, ...]:
    return tuple(filter(None, rows))
