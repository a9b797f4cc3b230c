"""A person at the local stack's real console, over HTTP and without a browser."""

import html
import re
from typing import Any

import requests

from wicketgate.errors import OperatorError


class Visit:
    """Opens a link and signs in at the stand-in issuer. `page` is what the console then shows."""

    def __init__(self, link: str, user: str = "dev") -> None:
        self.link = link
        self.http = requests.Session()
        # A proxy from the environment cannot reach this machine's loopback.
        self.http.trust_env = False
        self.page = self.http.get(link)
        if "Stand-in sign-in" in self.page.text:
            self.page = self.http.post(self.page.url, {"user": user})

    def found(self, before: str) -> list[str]:
        return [html.unescape(text) for text in re.findall(f'{before}="([^"]*)"', self.page.text)]

    def form(self, approve: bool = True, reason: str = "") -> dict[str, Any]:
        if not (flows := self.found('name="flow" value')):
            raise OperatorError(f"The console offers no decision: {self.page.text}")
        return {"flow": flows[0], "reason": reason, "decision": "approve" if approve else "deny"}

    def send(self, form: dict[str, Any], **options: Any) -> requests.Response:
        return self.http.post(self.link, form, **options)

    def decide(self, form: dict[str, Any]) -> None:
        answer = self.send(form, allow_redirects=False)
        if not answer.headers.get("location", "").endswith("/result"):
            raise OperatorError(f"The console did not take the decision: {answer.status_code} {answer.text}")
