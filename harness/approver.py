"""The local stack's approver, who here can also type a value and confirm hosts."""

import base64
import os

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from wicketgate_cli.local import approver


class Visit(approver.Visit):
    def form(self, approve=True, value=None, hosts=None, reason=""):
        fields = super().form(approve, reason) | {"host": self.found('name="host" value') if hosts is None else hosts}
        return fields if value is None else fields | seal(value, *self.found("data-key"), *self.found("data-token"))


def seal(value, entry_key, token):
    """What the page's script does."""
    key, iv = os.urandom(32), os.urandom(12)
    oaep = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
    parts = {
        "wrapped_key": serialization.load_der_public_key(base64.b64decode(entry_key)).encrypt(key, oaep),
        "iv": iv,
        "ciphertext": AESGCM(key).encrypt(iv, value.encode() if isinstance(value, str) else value, token.encode()),
    }
    return {name: base64.b64encode(part).decode() for name, part in parts.items()}


def decide(stack, link, approve=True, value=None, hosts=None, user="dev", reason=""):
    """Fails unless the console takes the decision. By default every host that is offered is confirmed."""
    assert link.startswith(f"{stack.settings.origin}/console/")
    visit = Visit(link, user)
    visit.decide(visit.form(approve, value, hosts, reason))
