"""A stand-in for the parts of GitHub that the entra family reads: raw files and the commits API."""

import gzip
import hashlib
import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from wsgiref.types import WSGIApplication

from werkzeug import Request, Response

from wicketgate.errors import OperatorError
from wicketgate_entra.operator import invented_data

Kind = Literal["scopes", "names", "revision", "commits", "commit", "unknown"]

_RAW = "/raw/dirkjanm/ROADtools/"
_FILE = "/roadtx/roadtools/roadtx/firstpartyscopes.json"
_COMMITS = "/api/repos/dirkjanm/ROADtools/commits"
_FIXED_PATHS: dict[str, Kind] = {
    f"{_RAW}refs/heads/master{_FILE}": "scopes",
    "/raw/f-bader/entrascopes.com/refs/heads/main/resources.json": "names",
    _COMMITS: "commits",
}


@dataclass(frozen=True)
class StandInCommit:
    sha: str
    date: str
    message: str
    content: bytes | None
    """The scopes file at this commit, if it has one."""
    touches_file: bool = True

    def as_json(self) -> dict[str, Any]:
        return {"sha": self.sha, "commit": {"message": self.message, "committer": {"date": self.date}}}


@dataclass(frozen=True)
class SeenRequest:
    kind: Kind
    authorization: str | None
    status: int


class StandInGitHub:
    """Serves a folder of downloaded data, or an invented dataset."""

    def __init__(self, folder: Path | None = None) -> None:
        self.serve: WSGIApplication = Request.application(self._answer)
        self.app: WSGIApplication = lambda environ, start_response: self.serve(environ, start_response)
        self._folder = folder
        self.reset()

    def reset(self) -> None:
        self.commits: list[StandInCommit] = []
        """Newest first."""
        self.faults: dict[Kind, Callable[[Response], Response]] = {}
        """Each is given the right response to a kind of request, and returns the one to send."""
        self.requests: deque[SeenRequest] = deque(maxlen=1000)
        self.token: str | None = None
        """When set, the API refuses any other token. It still answers requests that have none."""
        if self._folder:
            self._read(self._folder)
        else:
            self.names = json.dumps(invented_data.NAMES).encode()
            for date, message, document in invented_data.revisions():
                self.push(document, date, message)

    def settings(self, base_url: str) -> dict[str, Any]:
        """Overrides for `[entra]`."""
        notice = "This data comes from a local folder." if self._folder else invented_data.NOTICE
        return {"raw_url": f"{base_url}/raw", "api_url": f"{base_url}/api", "notice": notice}

    def push(self, document: Any, date: str, message: str = "Update the scopes") -> str:
        """Commits a new scopes file, and returns the SHA."""
        content = json.dumps(document).encode()
        sha = hashlib.sha256(date.encode() + content).hexdigest()[:40]
        self.commits.insert(0, StandInCommit(sha, date, message, content))
        return sha

    def _read(self, folder: Path) -> None:
        try:
            self.names = gzip.decompress((folder / "resources.json.gz").read_bytes())
            for entry in json.loads((folder / "commits.json").read_bytes()):
                content = gzip.decompress((folder / f"firstpartyscopes-{entry['sha']}.json.gz").read_bytes())
                self.commits.append(StandInCommit(entry["sha"], entry["date"], entry["subject"], content))
        except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
            raise OperatorError(
                f"Cannot read Entra data from {folder} ({type(error).__name__}: {error}). It needs resources.json.gz, "
                "commits.json (a list of sha, date and subject) and firstpartyscopes-<sha>.json.gz for each commit."
            ) from None

    def _answer(self, request: Request) -> Response:
        kind, ref = _route(request)
        authorization = request.headers.get("Authorization")
        if kind in ("commits", "commit") and self.token and authorization not in (None, f"Bearer {self.token}"):
            response = Response('{"message": "Bad credentials"}', 401)
        elif (body := self._body(kind, ref, request.args.get("per_page", 30, int))) is None:
            response = Response("Not Found", 422 if kind == "commit" else 404)
        else:
            response = Response(body)
            response.add_etag()
            response.make_conditional(request)
        if fault := self.faults.get(kind):
            response = fault(response)
        self.requests.append(SeenRequest(kind, authorization, response.status_code))
        return response

    def _body(self, kind: Kind, ref: str, per_page: int) -> bytes | None:
        if kind == "names":
            return self.names
        start = next((index for index, commit in enumerate(self.commits) if commit.sha.startswith(ref)), None)
        if start is None or kind == "unknown":
            return None
        if kind == "commits":
            listed = [commit.as_json() for commit in self.commits[start:] if commit.touches_file]
            return json.dumps(listed[:per_page]).encode()
        commit = self.commits[start]
        return json.dumps(commit.as_json()).encode() if kind == "commit" else commit.content


def _route(request: Request) -> tuple[Kind, str]:
    """What is asked for, and at which commit. An empty ref stands for the newest."""
    path = request.path
    if path in _FIXED_PATHS:
        return _FIXED_PATHS[path], request.args.get("sha", "")
    if path.startswith(f"{_COMMITS}/"):
        return "commit", path.removeprefix(f"{_COMMITS}/")
    if path.startswith(_RAW) and path.endswith(_FILE):
        return "revision", path.removeprefix(_RAW).removesuffix(_FILE)
    return "unknown", ""
