"""Secrets in DynamoDB, format 2. Format 1 lacks links and the later policy fields, and opens with their defaults.

The current version is `pk = secrets#VAULT`, `sk` = the secret's ID. Earlier ones are `pk = versions#VAULT#SECRET`,
`sk` = the version in ten digits. Each holds two envelopes, and all that decides anything is in them or their AAD.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from wicketgate.approvals.store import Approvals
from wicketgate.clients import Clients
from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError
from wicketgate.ids import derived_id
from wicketgate.settings import Settings
from wicketgate.tables import Item, Table
from wicketgate_vault.policy import Policy
from wicketgate_vault.store.envelope import Part, Place, Tampered, seal, unseal
from wicketgate_vault.store.keyring import Keyring
from wicketgate_vault.store.links import Link, Source
from wicketgate_vault.store.name_index import NameEntry, NameIndex
from wicketgate_vault.store.names import folded

FORMAT = 2
UNDO_SECONDS = 30 * 86_400
SECRET_ID = re.compile(r"(?:\{\{vault:)?(sec_[0-9a-z]{26})(?:\}\})?", re.IGNORECASE)
"""Bare, or as a handle."""
# A transaction may touch 4 MB, and an item can hold 100 KB.
_STEPS_A_TRANSACTION = 25
_WITHOUT_VALUE = "pk, sk, v, secretVersion, keyVersion, revision, metadataEnvelope"


def _check_name(name: str) -> str:
    if not name.isprintable():
        raise ValueError("must be one line of printable text")
    if SECRET_ID.fullmatch(name):
        raise ValueError("must not look like a secret's ID")
    return name


SecretName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256), AfterValidator(_check_name)
]
Description = Annotated[str, StringConstraints(max_length=2048)]
Tag = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=64)]
Tags = Annotated[tuple[Tag, ...], Field(max_length=64), AfterValidator(lambda tags: tuple(dict.fromkeys(tags)))]


class Metadata(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    name: SecretName
    description: Description = ""
    tags: Tags = ()
    folder_id: str | None = None
    policy: Policy
    link: Link | None = None
    """Where the value is kept, if not here."""
    creator: str | None = None
    """The agent that generated it, which alone may replace it unasked. None if a person gave the value."""
    state: Literal["active", "disabled", "deleted"] = "active"
    deleted_at: float | None = None
    was_disabled: bool = False
    """So that undoing a deletion does not also undo an emergency stop."""
    generation: int = 0
    """Counts changes of version and state. A lease holds for one generation."""


@dataclass(frozen=True)
class Secret:
    vault: str
    place: Place
    metadata: Metadata
    item: Item = field(repr=False)
    source: Source | None = None
    """Of a link, once it has been read."""

    @property
    def id(self) -> str:
        return self.place.secret_id

    @property
    def version(self) -> int:
        return self.place.version

    @property
    def edition(self) -> str:
        """Changes whenever the value or the policy does, be it here or at a link's source."""
        return f"{self.version}+{self.source.version_id}" if self.source else str(self.version)

    @property
    def handle(self) -> str:
        return f"{{{{vault:{self.id}}}}}"

    @property
    def targets(self) -> list[str]:
        return [f"secret:{self.id}", f"version:{self.id}@{self.edition}"]


class Changed(ToolError):
    def __init__(self) -> None:
        super().__init__("CONFLICT", "The secret changed meanwhile, and nothing was stored. Look at it again first.")


class NameTaken(ToolError):
    def __init__(self) -> None:
        super().__init__(
            "NAME_TAKEN",
            "The vault already has a secret of that name. Choose another name, or give its secretId to replace it.",
        )


def vault_id(vault: str) -> str:
    return derived_id("vlt", vault)


def _nothing() -> None:
    pass


class SecretStore:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self.table = Table(clients, settings.resources["secrets"])
        self.keyring = Keyring(self.table, clients, settings.resources["vault_key"])
        self._names = NameIndex(self.table, self.keyring)
        self._approvals = Approvals(settings, clients)
        self._clock = clients.clock

    def get(self, vault: str, secret_id: str) -> Secret | None:
        item = self.table.get(f"secrets#{vault_id(vault)}", secret_id)
        return self._opened(vault, secret_id, item) if item else None

    def scan(self, vault: str, *, with_values: bool = False, first: str = "!") -> Iterator[Secret | str]:
        """Every secret in order of ID, or just the ID of one that fails its integrity check."""
        for item in self.table.query(f"secrets#{vault_id(vault)}", first, only=None if with_values else _WITHOUT_VALUE):
            try:
                yield self._opened(vault, item["sk"], item)
            except Tampered:
                yield item["sk"]

    def named(self, vault: str, name: str, deadline: Deadline | None = None) -> Iterator[Secret]:
        """The secret of exactly this name that is not deleted. Only namesakes from before the index make it several."""
        for secret_id in self._entry(vault, name, deadline).ids:
            secret = self.get(vault, secret_id)
            if secret and secret.metadata.name == name and secret.metadata.state != "deleted":
                yield secret

    def free_name(self, vault: str, name: str, deadline: Deadline | None = None) -> NameEntry:
        """Raises NameTaken, unless every secret that has had the name is deleted, damaged or gone."""
        entry = self._entry(vault, name, deadline)
        for secret_id in entry.ids:
            with suppress(Tampered):
                holder = self.get(vault, secret_id)
                if holder and holder.metadata.state != "deleted" and folded(holder.metadata.name) == folded(name):
                    raise NameTaken
        return entry

    def count(self, vault: str) -> int:
        """Deleted secrets are not counted."""
        return sum(
            "expiration" not in item for item in self.table.query(f"secrets#{vault_id(vault)}", only="sk, expiration")
        )

    def earlier_versions(self, secret: Secret) -> Iterator[Secret]:
        return (self._opened(secret.vault, secret.id, item) for item in self.table.query(_versions_key(secret)))

    def value(self, secret: Secret) -> bytes:
        return self._unseal(secret.place, "value", secret.item.get("valueEnvelope", ""))

    def create(
        self,
        vault: str,
        secret_id: str,
        metadata: Metadata,
        value: bytes,
        before_write: Callable[[], None] = _nothing,
        deadline: Deadline | None = None,
    ) -> Secret:
        entry = self.free_name(vault, metadata.name, deadline)
        secret = self._sealed(vault, self._newest_place(vault, secret_id, 1), metadata, value, revision=1)
        before_write()
        if not self.table.write(*self._creating(secret, entry)):
            self.free_name(vault, metadata.name)
            raise Changed
        return secret

    def create_together(self, vault: str, new: Sequence[tuple[str, Metadata, bytes]]) -> list[Secret] | None:
        """In one transaction, of two steps each. None, with nothing stored, if any of the names has ever been used."""
        self._complete_index(vault, None)
        identifier = vault_id(vault)
        key_version = self.keyring.newest(identifier)
        made, steps = [], []
        for secret_id, metadata, value in new:
            made.append(self._sealed(vault, Place(identifier, secret_id, 1, key_version), metadata, value, revision=1))
            steps += self._creating(made[-1], self._names.unused(identifier, metadata.name))
        return made if self.table.write(*steps) else None

    def replace(
        self, current: Secret, metadata: Metadata, value: bytes, before_write: Callable[[], None] = _nothing
    ) -> Secret:
        """Makes the next version under the same name and keeps this one, unless it has changed since it was read."""
        metadata = metadata.model_copy(
            update={"name": current.metadata.name, "generation": current.metadata.generation + 1}
        )
        place = self._newest_place(current.vault, current.id, current.version + 1)
        following = self._sealed(current.vault, place, metadata, value, current.item["revision"] + 1)
        kept = current.item | {"pk": _versions_key(current), "sk": f"{current.version:010d}"}
        before_write()
        self._write(self._in_place_of(current, following.item), self.table.putting(kept))
        self._note_change(current)
        return following

    def set_state(
        self, secret: Secret, state: Literal["active", "disabled", "deleted"], name: str | None = None
    ) -> None:
        """A deleted secret expires with all its versions. Deleting it again finishes an interrupted deletion.

        Its name is free at once, so bringing it back claims that name again, or else `name`.
        """
        now, before = self._clock(), secret.metadata
        item = {key: value for key, value in secret.item.items() if key != "expiration"} | {"v": FORMAT}
        changes: dict[str, object] = {"state": state, "generation": before.generation + 1}
        steps, claim = [], []
        if state == "deleted":
            deleted_at = before.deleted_at or now
            item["expiration"] = int(deleted_at) + UNDO_SECONDS
            changes |= {"deleted_at": deleted_at, "was_disabled": before.was_disabled or before.state == "disabled"}
            steps = self._on_versions(secret, "SET expiration = :expiration", expiration=item["expiration"])
        elif before.state == "deleted":
            name = name or before.name
            claim = [self._names.claiming(self.free_name(secret.vault, name), secret.id)]
            changes |= {"name": name, "deleted_at": None, "was_disabled": False}
            steps = self._on_versions(secret, "REMOVE expiration")
        metadata = before.model_copy(update=changes).model_dump_json().encode()
        item |= {"metadataEnvelope": self._seal(secret.place, "metadata", metadata), "revision": item["revision"] + 1}
        # With many versions it takes several transactions, and this order leaves no live secret with expiring ones.
        transactions = [
            steps[start : start + _STEPS_A_TRANSACTION] for start in range(0, len(steps), _STEPS_A_TRANSACTION)
        ] or [[]]
        transactions[0 if state == "deleted" else -1] += [self._in_place_of(secret, item), *claim]
        for transaction in transactions:
            self._write(*transaction)
        self._note_change(secret)

    def _note_change(self, secret: Secret) -> None:
        # It only spares an approver some trouble, and must not fail a change that has happened.
        with suppress(Exception):
            self._approvals.note_change("vault", f"secret:{secret.id}")

    def rewrap(self, secret: Secret) -> None:
        """Stores one version again under the vault's newest key."""
        place = self._newest_place(secret.vault, secret.id, secret.version)
        again = self._sealed(secret.vault, place, secret.metadata, self.value(secret), secret.item["revision"] + 1)
        changed = {
            name: again.item[name] for name in ("v", "keyVersion", "revision", "metadataEnvelope", "valueEnvelope")
        }
        change = "SET " + ", ".join(f"{name} = :{name}" for name in changed)
        key = secret.item["pk"], secret.item["sk"]
        self._write(self.table.updating(*key, change, "revision = :was", was=secret.item["revision"], **changed))

    def _entry(self, vault: str, name: str, deadline: Deadline | None) -> NameEntry:
        self._complete_index(vault, deadline)
        return self._names.read(vault_id(vault), name)

    def _complete_index(self, vault: str, deadline: Deadline | None) -> None:
        def names(first: str) -> Iterator[tuple[str, str]]:
            secrets = (entry for entry in self.scan(vault, first=first) if isinstance(entry, Secret))
            return ((secret.id, secret.metadata.name) for secret in secrets if secret.metadata.state != "deleted")

        self._names.complete(vault_id(vault), names, deadline)

    def _creating(self, secret: Secret, name: NameEntry) -> list[Item]:
        return [self.table.putting(secret.item, "attribute_not_exists(pk)"), self._names.claiming(name, secret.id)]

    def _on_versions(self, secret: Secret, change: str, **values: int) -> list[Item]:
        earlier = (item["sk"] for item in self.table.query(_versions_key(secret), only="sk"))
        return [
            self.table.updating(_versions_key(secret), sk, change, "attribute_exists(pk)", **values) for sk in earlier
        ]

    def _in_place_of(self, current: Secret, item: Item) -> Item:
        return self.table.putting(item, "revision = :was", was=current.item["revision"])

    def _write(self, *steps: Item) -> None:
        if not self.table.write(*steps):
            raise Changed

    def _newest_place(self, vault: str, secret_id: str, version: int) -> Place:
        return Place(vault_id(vault), secret_id, version, self.keyring.newest(vault_id(vault)))

    def _sealed(self, vault: str, place: Place, metadata: Metadata, value: bytes, revision: int) -> Secret:
        item = {
            "pk": f"secrets#{place.vault_id}",
            "sk": place.secret_id,
            "v": FORMAT,
            "secretVersion": place.version,
            "keyVersion": place.key_version,
            "revision": revision,
            "metadataEnvelope": self._seal(place, "metadata", metadata.model_dump_json().encode()),
            "valueEnvelope": self._seal(place, "value", value),
        }
        return Secret(vault, place, metadata, item)

    def _opened(self, vault: str, secret_id: str, item: Item) -> Secret:
        numbers = item.get("secretVersion"), item.get("keyVersion")
        if item.get("v") not in (1, FORMAT) or not all(type(number) is int for number in numbers):
            raise Tampered
        place = Place(vault_id(vault), secret_id, item["secretVersion"], item["keyVersion"])
        metadata = Metadata.model_validate_json(self._unseal(place, "metadata", item.get("metadataEnvelope", "")))
        return Secret(vault, place, metadata, item)

    def _seal(self, place: Place, part: Part, plaintext: bytes) -> str:
        return seal(self.keyring.key(place.vault_id, place.key_version), place, part, plaintext)

    def _unseal(self, place: Place, part: Part, envelope: str) -> bytes:
        return unseal(self.keyring.key(place.vault_id, place.key_version), place, part, envelope)


def _versions_key(secret: Secret) -> str:
    return f"versions#{secret.place.vault_id}#{secret.id}"
