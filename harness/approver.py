"""A person at the real console, over HTTP and without a browser."""

import base64
import html
import os
import re

import requests
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from cryptography.hazmat.primitives.ciphers.aead import AESGCM


class Visit:
    """Opens a link and signs in. `page` is what the console then shows."""

    def __init__(self, link, user="dev"):
        self.link = link
        self.http = requests.Session()
        self.page = self.http.get(link)
        if "Stand-in sign-in" in self.page.text:
            self.page = self.http.post(self.page.url, {"user": user})

    def found(self, before):
        return [html.unescape(text) for text in re.findall(f'{before}="([^"]*)"', self.page.text)]

    def form(self, approve=True, value=None, hosts=None, reason=""):
        assert "<form" in self.page.text, self.page.text
        fields = {
            "flow": self.found('name="flow" value')[0],
            "reason": reason,
            "decision": "approve" if approve else "deny",
            "host": self.found('name="host" value') if hosts is None else hosts,
        }
        return fields if value is None else fields | seal(value, *self.found("data-key"), *self.found("data-token"))

    def send(self, form, **options):
        return self.http.post(self.link, form, **options)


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
    answer = visit.send(visit.form(approve, value, hosts, reason), allow_redirects=False)
    assert answer.headers.get("location", "").endswith("/result"), (answer.headers, answer.text)
