"""Downloads from GitHub. Every URL comes from the config and a hexadecimal ref, never from a caller."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wicketgate.clients import Clients
from wicketgate.config import Config
from wicketgate.deadline import Deadline
from wicketgate.stored_secret import StoredSecret
from wicketgate_entra.config import EntraConfig
from wicketgate_entra.packing import pack_commit, pack_commits, pack_names, pack_scopes

if TYPE_CHECKING:
    from wicketgate.outbound import Outbound, Response

_REPOSITORY = "dirkjanm/ROADtools"
_FILE = "roadtx/roadtools/roadtx/firstpartyscopes.json"
WEB_URL = f"https://github.com/{_REPOSITORY}"
COMMITS_LISTED = 100
LARGEST_DOWNLOAD_BYTES = 32_000_000
_API_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class DownloadFailed(Exception):
    """Its text is ours alone, so it is safe to store and show."""

    def __init__(self, reason: str, *, status: int | None = None, wait_seconds: float = 0) -> None:
        super().__init__(reason)
        self.status = status
        self.wait_seconds = wait_seconds
        """How long GitHub asked to be left alone."""


class NotModified(Exception):
    """Upstream still has the content that the ETag names."""


@dataclass(frozen=True)
class File:
    url: str
    pack: Callable[[bytes], Any]
    from_api: bool = False


@dataclass(frozen=True)
class Download:
    packed: Any
    sha256: str
    etag: str | None


class GitHub:
    def __init__(self, config: Config, clients: Clients, secret: StoredSecret | None = None) -> None:
        self._network = config.network
        self._clients = clients
        self._secret = secret
        entra = config.part(EntraConfig).entra
        self._raw = entra.raw_url.rstrip("/")
        self._commits = f"{entra.api_url.rstrip('/')}/repos/{_REPOSITORY}/commits"
        self.identity = hashlib.sha256(f"{self._raw} {self._commits}".encode()).hexdigest()[:16]
        """Tells one mirror's data from another's."""
        self.scopes = self.revision("refs/heads/master")
        self.names = File(f"{self._raw}/f-bader/entrascopes.com/refs/heads/main/resources.json", pack_names)
        self.commits = File(f"{self._commits}?path={_FILE}&per_page={COMMITS_LISTED}", pack_commits, from_api=True)

    def revision(self, ref: str) -> File:
        return File(f"{self._raw}/{_REPOSITORY}/{ref}/{_FILE}", pack_scopes)

    def commit(self, ref: str) -> File:
        return File(f"{self._commits}/{ref}", pack_commit, from_api=True)

    def commits_up_to(self, sha: str) -> File:
        return File(f"{self._commits}?path={_FILE}&per_page=2&sha={sha}", pack_commits, from_api=True)

    def download(self, file: File, deadline: Deadline, etag: str | None = None) -> Download:
        """With an ETag, an unchanged file raises NotModified."""
        token = self._token() if file.from_api else None
        try:
            return self.download_as(token, file, deadline, etag)
        except DownloadFailed as failure:
            if failure.status != 401 or not token or (rotated := self._token(fresh=True)) == token:
                raise
            return self.download_as(rotated, file, deadline, etag)

    def download_as(self, token: str | None, file: File, deadline: Deadline, etag: str | None = None) -> Download:
        from wicketgate.outbound import OutboundError

        headers = {"If-None-Match": etag} if etag else {}
        if file.from_api:
            headers |= _API_HEADERS | ({"Authorization": f"Bearer {token}"} if token else {})
        try:
            reply = self._outbound.send(
                "GET", file.url, deadline=deadline, max_bytes=LARGEST_DOWNLOAD_BYTES, headers=headers
            )
        except OutboundError as error:
            raise DownloadFailed(str(error)) from None
        if reply.status == 304 and etag:
            raise NotModified
        if reply.status != 200:
            raise self._refusal(reply, anonymous=file.from_api and not token)
        try:
            return Download(file.pack(reply.body), hashlib.sha256(reply.body).hexdigest(), reply.headers.get("etag"))
        except ValueError as error:
            raise DownloadFailed(f"the file is unusable, as {error}", status=reply.status) from None

    @cached_property
    def _outbound(self) -> "Outbound":
        return self._clients.outbound(self._network)

    def _token(self, *, fresh: bool = False) -> str | None:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            return self._secret.read(fresh=fresh).get("token") if self._secret else None
        except (BotoCoreError, ClientError, ValueError, TypeError):
            raise DownloadFailed("the GitHub token could not be read from Secrets Manager") from None

    def _refusal(self, reply: "Response", *, anonymous: bool) -> DownloadFailed:
        def number(header: str) -> int:
            value = reply.headers.get(header, "")
            return int(value[:12]) if value.isdecimal() else 0

        reason = f"GitHub answered {reply.status}"
        wait: float = number("retry-after")
        if reply.headers.get("x-ratelimit-remaining") == "0":
            wait = max(wait, number("x-ratelimit-reset") - self._clients.clock())
        if reply.status == 401 and self._secret:
            reason += "; the operator can store a new token with `wicketgate entra login`"
        elif reply.status in (403, 429) and anonymous:
            reason += "; the operator can lift the anonymous quota with `wicketgate entra login`"
        return DownloadFailed(reason, status=reply.status, wait_seconds=wait)
