"""Encrypts a whole vault again under a new key."""

from collections.abc import Callable

from wicketgate_vault.store.envelope import Tampered
from wicketgate_vault.store.secrets import Changed, SecretStore, vault_id


def rotate_key(store: SecretStore, vault: str, progress: Callable[[], None]) -> tuple[int, list[str]]:
    """The key version now in use, and the secrets that could not be moved to it. It resumes an unfinished run."""
    identifier, table = vault_id(vault), store.table
    mark = {"pk": f"rotation#{identifier}", "sk": "unfinished"}
    unfinished = table.get(mark["pk"], mark["sk"])
    version = unfinished["keyVersion"] if unfinished else store.keyring.newest(identifier) + 1
    table.write(table.putting(mark | {"keyVersion": version}))
    store.keyring.add(identifier, version)
    # Again until nothing is left, since agents may write meanwhile.
    while True:
        moved, damaged = _rewrap_below(store, vault, version, progress)
        if not moved:
            table.write(table.deleting(mark["pk"], mark["sk"]))
            return version, damaged


def _rewrap_below(store: SecretStore, vault: str, version: int, progress: Callable[[], None]) -> tuple[int, list[str]]:
    moved, damaged = 0, []
    for entry in store.scan(vault, with_values=True):
        if isinstance(entry, str):
            damaged.append(entry)
            continue
        try:
            for secret in (*store.earlier_versions(entry), entry):
                if secret.place.key_version < version:
                    store.rewrap(secret)
                    moved += 1
                    progress()
        except Changed:
            moved += 1
        except Tampered:
            damaged.append(entry.id)
    return moved, damaged
