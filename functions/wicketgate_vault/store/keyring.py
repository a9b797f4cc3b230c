"""Each vault's keys, wrapped by KMS: items `pk = keys#VAULT`, `sk` = the key's version in ten digits."""

from wicketgate.clients import Clients
from wicketgate.errors import ToolError, aws_error_code
from wicketgate.tables import Table
from wicketgate_vault.store.envelope import TENANT, Tampered

FORMAT = 1
# Disabling the KMS key stops every vault within this time.
_CACHE_SECONDS = 300


class Keyring:
    """Old keys are kept, since a writer that raced a rotation, or a restored item, may still need one."""

    def __init__(self, table: Table, clients: Clients, kms_key: str) -> None:
        self._table = table
        self._clients = clients
        self._kms_key = kms_key
        self._unwrapped: dict[tuple[str, int], tuple[float, bytes]] = {}

    def newest(self, vault_id: str) -> int:
        """The version to write under. A vault gets its first key with its first secret."""
        for _ in range(3):
            if versions := [int(item["sk"]) for item in self._table.query(f"keys#{vault_id}", only="sk")]:
                return versions[-1]
            if self.add(vault_id, 1):
                return 1
        raise ToolError("CONFLICT", "The vault's first key is being made. Try again.")

    def add(self, vault_id: str, version: int) -> bool:
        """False if that version exists."""
        made = self._clients.aws("kms").generate_data_key(
            KeyId=self._kms_key, KeySpec="AES_256", EncryptionContext=_context(vault_id, version)
        )
        item = {"pk": f"keys#{vault_id}", "sk": f"{version:010d}", "v": FORMAT, "wrapped": made["CiphertextBlob"]}
        return self._table.write(self._table.putting(item, "attribute_not_exists(pk)"))

    def key(self, vault_id: str, version: int) -> bytes:
        now = self._clients.clock()
        usable_until, key = self._unwrapped.get((vault_id, version), (0, b""))
        if now >= usable_until:
            key = self._unwrap(vault_id, version)
            self._unwrapped[vault_id, version] = now + _CACHE_SECONDS, key
        return key

    def _unwrap(self, vault_id: str, version: int) -> bytes:
        if (item := self._table.get(f"keys#{vault_id}", f"{version:010d}")) is None:
            raise Tampered
        try:
            # Naming the key keeps out a vault key that someone wrapped under a KMS key of their own.
            unwrapped = self._clients.aws("kms").decrypt(
                KeyId=self._kms_key, CiphertextBlob=item["wrapped"], EncryptionContext=_context(vault_id, version)
            )
        except Exception as error:
            if aws_error_code(error) in ("InvalidCiphertextException", "IncorrectKeyException"):
                raise Tampered from None
            raise
        return bytes(unwrapped["Plaintext"])


def _context(vault_id: str, version: int) -> dict[str, str]:
    return {"tenantId": TENANT, "vaultId": vault_id, "keyVersion": str(version)}
