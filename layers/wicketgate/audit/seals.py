"""The stored form of a seal, format 1: `{"body": JSON text, "signature": base64}`.

A seal holds the head of every chain in every hour that was open before it. So the seal that closes an hour says all
there is to say about that hour, and the newest seal says all about the open ones.
"""

import base64
import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from wicketgate.audit import hours
from wicketgate.audit.records import hash_of

FORMAT = 1

Head = tuple[int, str]
"""A record's number in its chain, and its hash."""


class BadSeal(Exception):
    """The message completes "Seal 12 ..."."""


@dataclass(frozen=True)
class Seal:
    number: int
    previous: str
    key: str
    """The fingerprint of the key that signs this deployment's seals."""
    time: str
    through: str
    """What was stored before this time is sealed. It is earlier than `time` while the sealer catches up."""
    first_hour: str
    """The log's first."""
    covers_from: str
    open_from: str
    """This seal closes the hours from `covers_from` up to, and without, this one."""
    heads: dict[str, Head]
    broken: dict[str, tuple[int, str]]
    """Chains that the sealer found damaged, with the record's number and the cause. They are not sealed further."""
    records: int
    """How many have ever been sealed."""
    kept_from: str
    """Earlier hours were pruned."""
    pruned: int
    v: int = FORMAT

    @cached_property
    def body(self) -> str:
        return json.dumps(asdict(self), sort_keys=True, separators=(",", ":"))

    @cached_property
    def hash(self) -> str:
        return hash_of(self.body)

    @property
    def reference(self) -> str:
        """What an auditor keeps."""
        return f"{self.number}:{self.hash}"

    def closes(self, hour: str) -> bool:
        return self.covers_from <= hour < self.open_from

    def continues(self, before: "Seal") -> bool:
        """Whether it only adds. Otherwise whoever gets hold of the key could reopen what an auditor's seal closed."""
        follows_it = self.previous == before.hash
        same_log = self.first_hour == before.first_hour
        skips_no_hour = self.covers_from == before.open_from
        reopens_no_hour = self.open_from >= before.open_from
        prunes_only_closed_hours = self.kept_from <= before.open_from
        restores_no_pruned_hour = self.kept_from >= before.kept_from
        loses_no_record = self.records >= before.records
        still_open = {chain: head for chain, head in before.heads.items() if hours.of_chain(chain) >= before.open_from}
        return (
            follows_it
            and same_log
            and skips_no_hour
            and reopens_no_hour
            and prunes_only_closed_hours
            and restores_no_pruned_hour
            and loses_no_record
            and all(self._keeps_or_extends(chain, head) for chain, head in still_open.items())
        )

    def _keeps_or_extends(self, chain: str, earlier: Head) -> bool:
        if chain not in self.heads:
            return False
        (length, _), (earlier_length, _) = self.heads[chain], earlier
        return self.heads[chain] == earlier or length > earlier_length

    def heads_in(self, hour: str) -> dict[str, Head]:
        return {chain: head for chain, head in self.heads.items() if hours.of_chain(chain) == hour}

    def signed(self, sign: Callable[[bytes], bytes]) -> str:
        signature = base64.b64encode(sign(_statement(self.body))).decode()
        return json.dumps({"body": self.body, "signature": signature})


def _statement(body: str) -> bytes:
    # KMS signs 4 KB at most. The label keeps a signature made for another purpose from passing as a seal.
    return f"wicketgate audit seal {hash_of(body)}".encode()


class PublicKey:
    def __init__(self, encoded: bytes) -> None:
        """From PEM or DER. Raises ValueError for anything but an elliptic-curve public key."""
        load = serialization.load_pem_public_key if b"-----BEGIN" in encoded else serialization.load_der_public_key
        try:
            key = load(encoded)
        except UnsupportedAlgorithm:
            key = None
        if not isinstance(key, ec.EllipticCurvePublicKey):
            raise ValueError("not an elliptic-curve key")
        self._key = key
        form = serialization.PublicFormat.SubjectPublicKeyInfo
        self.pem = key.public_bytes(serialization.Encoding.PEM, form).decode()
        self.fingerprint = hashlib.sha256(key.public_bytes(serialization.Encoding.DER, form)).hexdigest()

    def open(self, number: int, stored: str | None) -> Seal:
        """The only way from stored text to a Seal, so that nothing unsigned is ever believed."""
        if stored is None:
            raise BadSeal("is missing")
        try:
            document = json.loads(stored)
            body, signature = document["body"], base64.b64decode(document["signature"])
            self._key.verify(signature, _statement(body), ec.ECDSA(hashes.SHA256()))
        except InvalidSignature:
            raise BadSeal("was changed, or was not signed with this key") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise BadSeal("is not a seal") from None
        fields = json.loads(body)
        if fields["v"] != FORMAT:
            raise BadSeal(f"has format {fields['v']}, which this version of Wicketgate cannot read")
        if fields["number"] != number or fields["key"] != self.fingerprint:
            raise BadSeal("was replaced by another seal")
        for name in ("heads", "broken"):
            fields[name] = {chain: tuple(pair) for chain, pair in fields[name].items()}
        return Seal(**fields)
