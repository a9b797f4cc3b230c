"""Calls a pinned tool on its server, and words whatever comes of that."""

from collections.abc import Callable
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import MCPError

from wicketgate.call import Call
from wicketgate.clients import Clients
from wicketgate.credentials.minting import Minter
from wicketgate.errors import ToolError
from wicketgate.outbound import OutboundError
from wicketgate.settings import Settings
from wicketgate.stored_secret import StoredSecret
from wicketgate_servers import conversation
from wicketgate_servers.config import ServersConfig
from wicketgate_servers.link import Link, Stopped
from wicketgate_servers.logins import Login, secret_in
from wicketgate_servers.masking import Masker
from wicketgate_servers.results import passed_on, text_of
from wicketgate_servers.tools import PinnedTool

_SECONDS_TO_FINISH = 2
_LONGEST_ERROR = 4000
_LOGIN_REFUSED = (401, 403)


class Service:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self._servers = settings.config.part(ServersConfig).servers
        self._outbound = clients.outbound(settings.config.network)
        self._minter = Minter(self._outbound, clients.clock)
        self._logins = StoredSecret(clients, settings.resources["server_logins"])

    def call(self, tool: PinnedTool, call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
        server = self._servers[tool.server]
        secret = secret_in(self._logins.read(), tool.server, server)
        try:
            return self._attempt(tool, call, arguments, secret)
        except _LoginRefused as refusal:
            # Nothing ran, and the operator may have stored another login since this one was read.
            newest = secret_in(self._logins.read(fresh=True), tool.server, server)
            if newest == secret and not refusal.revoked_token:
                raise refusal from None
            return self._attempt(tool, call, arguments, newest, refusal.revoked_token)

    def _attempt(
        self, tool: PinnedTool, call: Call, arguments: dict[str, Any], secret: str | None, revoked: str | None = None
    ) -> dict[str, Any]:
        server = self._servers[tool.server]
        sparing = min(_SECONDS_TO_FINISH, call.deadline.remaining / 4)
        deadline = call.deadline.sparing(sparing).within(server.timeout_seconds)
        if secret is None and server.needs_login:
            raise _LoginRefused(tool.server, secret)
        login = Login.of(tool.server, server, secret, self._minter, deadline, revoked)
        before_call: Callable[[], None] = (lambda: None) if tool.read_only else call.about_to_send
        link = Link(self._outbound, login, deadline, before_call)
        try:
            result = conversation.call_tool(server.url, link, deadline, tool.protocol, tool.definition, arguments)
        except (OutboundError, Stopped, MCPError) as error:
            if link.call_was_begun and not link.call_may_have_run and not tool.read_only:
                call.was_not_sent()
            if isinstance(error, Stopped) and error.status in _LOGIN_REFUSED and not link.call_may_have_run:
                token = login.value if server.oauth and error.status == 401 else None
                raise _LoginRefused(tool.server, secret, token) from None
            raise _failure(tool, link, error, login.masker()) from None
        if isinstance(result, types.InputRequiredResult) or (result.is_error and link.refused_a_request):
            raise _needs_input(tool)
        if result.is_error:
            raise _in_its_own_words(tool, "\n".join(filter(None, map(text_of, result.content))), login.masker())
        return passed_on(result, login.masker())


class _LoginRefused(ToolError):
    def __init__(self, name: str, secret: str | None, revoked_token: str | None = None) -> None:
        self.revoked_token = revoked_token
        command = f"The operator must run `wicketgate servers login {name}`."
        if secret is None:
            super().__init__("NOT_CONFIGURED", f"{name} needs a login, and none is stored for its address. {command}")
        else:
            super().__init__("UPSTREAM_LOGIN_FAILED", f"{name} refused the stored login, and nothing ran. {command}")


def _failure(tool: PinnedTool, link: Link, error: Exception, masker: Masker) -> ToolError:
    if isinstance(error, MCPError) and link.call_was_answered_by_an_error():
        return _needs_input(tool) if link.refused_a_request else _in_its_own_words(tool, error.message, masker)
    cause: object = error
    if isinstance(error, MCPError):
        is_late = error.code == types.REQUEST_TIMEOUT
        cause = "it did not answer in time" if is_late else "it gave no answer that follows the protocol"
    if not link.call_may_have_run:
        advice = "Try again; if it lasts, the operator should run `wicketgate servers pin --check`."
        return ToolError("UPSTREAM_UNAVAILABLE", f"Nothing ran at {tool.server}: {cause}. {advice}")
    if tool.read_only:
        return ToolError("UPSTREAM_ERROR", f"The call to {tool.server} failed: {cause}.")
    return ToolError(
        "OUTCOME_UNKNOWN",
        f"The call was sent to {tool.server}, but {cause}. It was not sent again. Check its effect before a repeat.",
    )


def _in_its_own_words(tool: PinnedTool, text: str, masker: Masker) -> ToolError:
    words = masker.masked_text(text)
    more = " [cut]" * (len(words) > _LONGEST_ERROR)
    message = (
        f"{tool.server} reported an error. These are its own words, not Wicketgate's: {words[:_LONGEST_ERROR]}{more}"
    )
    return ToolError("SERVER_ERROR", message)


def _needs_input(tool: PinnedTool) -> ToolError:
    return ToolError(
        "SERVER_NEEDS_INPUT",
        f"{tool.server} asked for input, sampling or roots, which Wicketgate does not pass on, so the call did not "
        "finish. If the tool takes that information as an argument, give it there.",
    )
