"""The browser's flows. Each has its own cookie, so that one tab's sign-in does not end another's."""

from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from wicketgate_console.flow import FLOW_SECONDS, Flow
from wicketgate_console.refusal import Problem

# API Gateway refuses a request whose headers pass 10 KB.
MOST_FLOWS = 20
_RETURNING = "returning"
_RETURN_SECONDS = 60
_WAY_OUT = "way-out"


class Cookies:
    def __init__(self, is_https: bool) -> None:
        self._is_https = is_https
        self._prefix = "__Host-wicketgate-" if is_https else "wicketgate-"

    def flows(self, request: Request) -> list[Flow]:
        """Newest first."""
        found = ((name, Flow.from_cookie(value)) for name, value in request.cookies.items())
        flows = (flow for name, flow in found if flow and name == self._prefix + flow.id)
        return sorted(flows, key=lambda flow: -flow.began_ms)

    def flow(self, request: Request, flow_id: str) -> Flow | None:
        return next((flow for flow in self.flows(request) if flow.id == flow_id), None)

    def add(self, request: Request, response: Response, flow: Flow) -> None:
        self._set(response, flow.id, flow.cookie, FLOW_SECONDS)
        for old in self.flows(request)[MOST_FLOWS - 1 :]:
            self._set(response, old.id, "", 0)

    def returning(self, request: Request) -> tuple[Flow | None, Problem | None]:
        """The flow that left for the pool's sign-out, which passes no state back, and why it failed if it did."""
        flow_id, _, problem = request.cookies.get(self._prefix + _RETURNING, "").partition(".")
        return self.flow(request, flow_id), Problem.named(problem) if problem else None

    def set_returning(self, response: Response, flow: Flow | None, problem: Problem | None = None) -> None:
        value = f"{flow.id}.{problem.name if problem else ''}" if flow else ""
        self._set(response, _RETURNING, value, _RETURN_SECONDS if flow else 0)

    def way_out(self, request: Request) -> str:
        """The pool's sign-out address as it was when a sign-in began, or nothing."""
        return unquote(request.cookies.get(self._prefix + _WAY_OUT, ""))

    def set_way_out(self, response: Response, url: str) -> None:
        self._set(response, _WAY_OUT, quote(url, safe=""), FLOW_SECONDS)

    def clear(self, request: Request, response: Response) -> None:
        for flow in self.flows(request):
            self._set(response, flow.id, "", 0)

    def _set(self, response: Response, name: str, value: str, seconds: int) -> None:
        # Strict would keep it from the redirect that comes back from the issuer.
        response.set_cookie(self._prefix + name, value, seconds, secure=self._is_https, httponly=True, samesite="lax")
