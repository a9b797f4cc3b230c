"""AES-256-GCM envelopes."""

import base64
import json
import secrets
from dataclasses import dataclass
from typing import Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from wicketgate.errors import ToolError

TENANT = "tnt_default"
_TAG_BYTES = 16

Part = Literal["metadata", "value"]


class Tampered(ToolError):
    def __init__(self) -> None:
        super().__init__(
            "INTEGRITY_ERROR", "The stored secret fails its integrity check, so it was not used. Tell the operator."
        )


@dataclass(frozen=True)
class Place:
    """Where an envelope belongs. It is built from what was asked for, never read from the envelope."""

    vault_id: str
    secret_id: str
    version: int
    key_version: int

    @property
    def aad(self) -> str:
        return f"{TENANT}:{self.vault_id}:{self.secret_id}:{self.version}:{self.key_version}"


def _cipher(vault_key: bytes, part: Part) -> AESGCM:
    # Both parts have the same AAD, so only their keys keep a value from being shown as metadata.
    return AESGCM(HKDFExpand(hashes.SHA256(), 32, f"wicketgate {part}".encode()).derive(vault_key))


def seal(vault_key: bytes, place: Place, part: Part, plaintext: bytes) -> str:
    iv = secrets.token_bytes(12)
    sealed = _cipher(vault_key, part).encrypt(iv, plaintext, place.aad.encode())
    binary = {"iv": iv, "ciphertext": sealed[:-_TAG_BYTES], "authTag": sealed[-_TAG_BYTES:]}
    encoded = {name: base64.b64encode(value).decode() for name, value in binary.items()}
    return json.dumps({"algorithm": "AES-256-GCM", "aad": place.aad, "keyVersion": place.key_version, **encoded})


def unseal(vault_key: bytes, place: Place, part: Part, envelope: str) -> bytes:
    try:
        fields = json.loads(envelope)
        iv, ciphertext, tag = (base64.b64decode(fields[name]) for name in ("iv", "ciphertext", "authTag"))
        return _cipher(vault_key, part).decrypt(iv, ciphertext + tag, place.aad.encode())
    except (InvalidTag, ValueError, KeyError, TypeError):
        raise Tampered from None
