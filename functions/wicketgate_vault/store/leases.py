"""Leases are records, and hold no value. They are filed under their owner, so nobody else can even look one up."""

from collections.abc import Callable
from dataclasses import dataclass

from wicketgate.call import Caller
from wicketgate.ids import new_id
from wicketgate.tables import Table
from wicketgate_vault.arguments import LONGEST_LEASE_SECONDS
from wicketgate_vault.store.secrets import Secret

FORMAT = 2
"""Format 1 has no `edition`, which is then its `secretVersion`."""
_LIVE = "expiresAt > :now AND attribute_not_exists(revokedAt)"


@dataclass(frozen=True)
class Held:
    secret_id: str
    generation: int
    edition: str

    def is_for(self, secret: Secret) -> bool:
        return (self.generation, self.edition) == (secret.metadata.generation, secret.edition)


class Leases:
    def __init__(self, table: Table, clock: Callable[[], float]) -> None:
        self._table = table
        self._clock = clock

    def take(self, owner: Caller, secret: Secret, seconds: int) -> tuple[str, float]:
        now = self._clock()
        lease_id, expires = new_id("lease", now), round(now + seconds, 3)
        item = {
            "pk": f"leases#{owner.id}",
            "sk": lease_id,
            "v": FORMAT,
            "secretId": secret.id,
            "edition": secret.edition,
            "generation": secret.metadata.generation,
            "expiresAt": expires,
            "expiration": int(expires) + 1,
        }
        if not self._table.write(self._table.putting(item)):
            raise ConnectionError("The lease was not stored")
        return lease_id, expires

    def held(self, owner: Caller, lease_id: str) -> Held | None:
        item = self._table.get(f"leases#{owner.id}", lease_id)
        if item is None or item["expiresAt"] <= self._clock() or "revokedAt" in item:
            return None
        edition = str(item["secretVersion"]) if item["v"] == 1 else item["edition"]
        return Held(item["secretId"], item["generation"], edition)

    def revoke(self, owner: Caller, lease_id: str) -> bool:
        now = round(self._clock(), 3)
        return self._table.write(
            self._table.updating(f"leases#{owner.id}", lease_id, "SET revokedAt = :now", _LIVE, now=now)
        )

    def count(self, owner: Caller) -> int:
        now = self._clock()
        recent = self._table.query(f"leases#{owner.id}", first=new_id("lease", now - LONGEST_LEASE_SECONDS - 1))
        return sum(item["expiresAt"] > now and "revokedAt" not in item for item in recent)
