"""Which secrets have a name. Format 1.

A name is `pk = name#VAULT#DIGEST`, `sk = name`, where the digest is an HMAC of the folded name. Its `ids` are only
leads: the store believes the name inside a secret's own envelope. `pk = names#VAULT`, `sk = progress` says how far the
secrets from before the index have been entered, and no name is read or claimed until they all are.
"""

import hmac
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError
from wicketgate.tables import MOST_STEPS, Item, Table
from wicketgate_vault.store.keyring import Keyring
from wicketgate_vault.store.names import folded

FORMAT = 1
# Every vault keeps its first key, so rotating leaves the digests as they are.
_KEY_VERSION = 1
_START, _END = "!", "~"
_SECONDS_FOR_THE_CALL_ITSELF = 5

Names = Callable[[str], Iterator[tuple[str, str]]]
"""The ID and name of each secret that is not deleted, in order of ID, from this ID on."""


@dataclass(frozen=True)
class NameEntry:
    key: str
    ids: tuple[str, ...] = ()
    revision: int = 0


class NameIndex:
    def __init__(self, table: Table, keyring: Keyring) -> None:
        self._table = table
        self._keyring = keyring
        self._complete: set[str] = set()

    def unused(self, vault_id: str, name: str) -> NameEntry:
        """The entry of a name that no secret has had."""
        key = hmac.digest(self._keyring.key(vault_id, _KEY_VERSION), b"wicketgate names", "sha256")
        digest = hmac.digest(key, folded(name).encode(errors="surrogatepass"), "sha256")
        return NameEntry(f"name#{vault_id}#{digest.hex()}")

    def read(self, vault_id: str, name: str) -> NameEntry:
        key = self.unused(vault_id, name).key
        item = self._table.get(key, "name") or {}
        return NameEntry(key, tuple(sorted(item.get("ids", ()))), item.get("revision", 0))

    def claiming(self, entry: NameEntry, secret_id: str) -> Item:
        """A step for the secret's own transaction. It fails if the name has been claimed since `entry` was read."""
        item = {"pk": entry.key, "sk": "name", "v": FORMAT, "ids": {secret_id}, "revision": entry.revision + 1}
        if entry.revision:
            return self._table.putting(item, "revision = :was", was=entry.revision)
        return self._table.putting(item, "attribute_not_exists(pk)")

    def complete(self, vault_id: str, names: Names, deadline: Deadline | None) -> None:
        """Enters the secrets from before the index. Whoever comes next carries on from where this stopped."""
        while vault_id not in self._complete:
            progress = self._table.get(f"names#{vault_id}", "progress")
            reached = progress["reached"] if progress else _START
            if reached == _END or self._enter_from(vault_id, reached, names, deadline):
                self._complete.add(vault_id)

    def _enter_from(self, vault_id: str, reached: str, names: Names, deadline: Deadline | None) -> bool:
        """False if someone else was entering them too, and got there first."""
        self._keyring.newest(vault_id)  # An empty vault has no key yet.
        remaining = names(reached)
        while reached != _END:
            if deadline and deadline.remaining < _SECONDS_FOR_THE_CALL_ITSELF:
                raise ToolError(
                    "UNAVAILABLE", "The vault is indexing its names, which it does once. Nothing was done; call again."
                )
            batch = list(islice(remaining, MOST_STEPS - 1))
            ids: dict[str, set[str]] = defaultdict(set)
            for secret_id, name in batch:
                ids[self.unused(vault_id, name).key].add(secret_id)
            steps = [
                self._table.updating(
                    key, "name", "SET v = :v ADD ids :ids, revision :one", v=FORMAT, ids=ids[key], one=1
                )
                for key in ids
            ]
            was, reached = reached, batch[-1][0] if len(batch) == MOST_STEPS - 1 else _END
            progress = {"pk": f"names#{vault_id}", "sk": "progress", "v": FORMAT, "reached": reached}
            moving_on = self._table.putting(progress, "attribute_not_exists(pk) OR reached = :was", was=was)
            if not self._table.write(moving_on, *steps):
                return False
        return True
