"""How a host answers. node_host.mjs does the same with Node's own means."""

import gzip
import hashlib
import html
import json
from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Habit:
    quotes: str = "header"
    """One of the readings of a request that each framework offers."""
    status: int = 400
    cut: int | None = None
    case: str = "same"
    form: str = "text"
    """Or json or html, unless Accept asks for one of those."""
    gzip: str = "when asked"
    """Or always."""


class Quoter:
    def __init__(self):
        self._habit, self._quoted = Habit(), ""

    def adopt(self, habit):
        self._habit, quoted, self._quoted = Habit(**json.loads(habit)), self._quoted, ""
        return quoted

    def answer(self, readings, request_headers):
        """The body, status and headers."""
        habit = self._habit
        self._quoted = readings[habit.quotes]
        text = {"same": str, "lower": str.lower, "upper": str.upper}[habit.case](self._quoted[: habit.cut])
        form = next((form for form in ("json", "html") if form in request_headers.get("accept", "")), habit.form)
        content_type, page = {
            "text": ("text/plain", f"Received {text}"),
            "json": ("application/json", json.dumps({"ok": habit.status == 200, "detail": {"received": text}})),
            "html": ("text/html", f"<p>Received <code>{html.escape(text)}</code></p>"),
        }[form]
        body, headers = page.encode(), {"Content-Type": f"{content_type}; charset=utf-8"}
        if habit.gzip == "always" or "gzip" in request_headers.get("accept-encoding", ""):
            body, headers["Content-Encoding"] = gzip.compress(body, mtime=0), "gzip"
        headers["ETag"] = f'"{hashlib.sha1(body).hexdigest()}"'
        if habit.status == 302:
            headers["Location"] = f"/login?from={quote(text, safe='')}"
        if habit.status == 401:
            headers["WWW-Authenticate"] = f'Bearer error_description="{quote(text)}"'
        return body, habit.status, headers
