"""What the console does at each of its addresses.

A link always begins a new sign-in. The pages that follow have the flow's ID in their address and need its cookie.
Another site has neither, which is also the defence against forged requests.
"""

import logging

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from wicketgate.approvals.requests import ENTRY_SECONDS
from wicketgate.approvals.store import Approvals, Case
from wicketgate.audit.writer import AuditWriter
from wicketgate.clients import Clients
from wicketgate.errors import trace_without_values
from wicketgate.oidc.issuers import IssuerUnavailable
from wicketgate.settings import Settings
from wicketgate.suspensions import Suspensions
from wicketgate.telemetry import Metric, measure
from wicketgate_console.addresses import Addresses
from wicketgate_console.admission import Admission, may_approve
from wicketgate_console.attempts import Attempt, Attempts
from wicketgate_console.cookies import Cookies
from wicketgate_console.deciding import Deciding, stands
from wicketgate_console.describing import description_of
from wicketgate_console.flow import INBOX, Flow
from wicketgate_console.inbox import gather, with_addresses
from wicketgate_console.pages.inbox import inbox_page
from wicketgate_console.pages.layout import Viewer, signed_out_page
from wicketgate_console.pages.request import request_page, result_page
from wicketgate_console.provider import Person, Provider
from wicketgate_console.refusal import Problem, Refusal, sign_in_again
from wicketgate_console.sign_ins import SignIns
from wicketgate_console.standing import Obstacles, Standing, standing_of

logger = logging.getLogger(__name__)

LISTING_SECONDS = ENTRY_SECONDS
"""As long as the pool's ID tokens last."""
_NOT_BEGUN_HERE = "This sign-in was not begun in this browser, or the browser keeps no cookies."


class Visits:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        suspensions, audit = Suspensions(settings, clients), AuditWriter(settings, clients)
        self._clock = clients.clock
        self._cookies = Cookies(settings.origin.lower().startswith("https:"))
        self._approvals = Approvals(settings, clients)
        self._provider = Provider(settings, clients)
        self._sign_ins = SignIns(self._provider, self._approvals.table, suspensions, clients)
        self._admission = Admission(self._approvals, clients)
        self._obstacles = Obstacles(settings, self._approvals, suspensions)
        self._deciding = Deciding(settings, clients, self._approvals, audit)
        self._attempts = Attempts(audit, self._sign_ins)
        self._addresses = Addresses(settings, clients)

    def begin(self, request: Request, token: str) -> Response:
        flow = Flow.begin(token, self._clock())
        response = RedirectResponse(self._provider.sign_in_url(flow, self._admission.nonce(flow)), 303)
        self._cookies.add(request, response, flow)
        if sign_out := self._provider.pool_sign_out_url():
            self._cookies.set_way_out(response, sign_out)
        return response

    def signed_in(self, request: Request) -> Response:
        """Whatever goes wrong here, the person has a session at the pool by now, and it must end."""
        flow, problem = self._cookies.flow(request, request.query_params.get("state", "")), None
        try:
            if flow:
                problem = self._sign_ins.complete(flow, request.query_params.get("code"))
        except Exception as error:
            logger.error("A sign-in could not be kept: %s", trace_without_values(error))
            measure(Metric.FAULTS)
        sign_out = self._way_out(request)
        if sign_out is None:
            return self._onward(flow, problem)
        response = RedirectResponse(sign_out, 303)
        self._cookies.set_returning(response, flow, problem)
        return response

    def _way_out(self, request: Request) -> str | None:
        try:
            return self._provider.pool_sign_out_url()
        except IssuerUnavailable as error:
            # Another execution environment may have begun the sign-in, while discovery still worked.
            if remembered := self._cookies.way_out(request):
                return remembered
            advice = f"Reload this page until that succeeds. The cause: {error}."
            raise Refusal(503, "Your session at the pool could not be ended", advice) from None

    def signed_out(self, request: Request) -> Response:
        response = self._onward(*self._cookies.returning(request))
        self._cookies.set_returning(response, None)
        return response

    def _onward(self, flow: Flow | None, problem: Problem | None) -> Response:
        if flow is None:
            raise sign_in_again(_NOT_BEGUN_HERE)
        if flow.token != INBOX:
            return RedirectResponse(flow.page + (f"?problem={problem.name}" if problem else ""), 303)
        # The inbox would answer a sign-in that is of no use by beginning another, without end.
        if not self._can_list(self._sign_ins.person(flow, problem or Problem.NO_CODE)):
            raise sign_in_again("The sign-in has expired.")
        return RedirectResponse(flow.page, 303)

    def sign_out(self, request: Request) -> Response:
        response = HTMLResponse(signed_out_page(self._provider.offered_sign_out_url()))
        self._cookies.clear(request, response)
        return response

    def inbox(self, request: Request) -> Response:
        """The browser's latest sign-in lists, whatever it was made for."""
        now = self._clock()
        recent = (flow for flow in self._cookies.flows(request) if now - flow.began_ms / 1000 < 2 * LISTING_SECONDS)
        flow = next(filter(self._sign_ins.is_complete, recent), None)
        person = self._sign_ins.person(flow) if flow else None
        if person is None or not self._can_list(person):
            return self.begin(request, INBOX)
        self._sign_ins.require_active(person)
        inbox = gather(self._approvals.each(), person, self._obstacles, request.query_params.get("after", ""), now)
        return HTMLResponse(inbox_page(with_addresses(inbox, self._addresses), self._viewer(person)))

    def show(self, request: Request, token: str, flow_id: str) -> Response:
        attempt = self._attempt(request, "console:open", token, flow_id)
        flow, person = attempt.flow, attempt.person
        with self._attempts.watching(attempt):
            case = self._admit(attempt)
        if standing := self._standing(case):
            was_late = "late" in request.query_params
            status = 409 if was_late and standing.status == 200 else standing.status
            return HTMLResponse(result_page(case, standing, self._viewer(person), was_late), status)
        asked = case.request
        self._admission.require_fresh(person, asked)
        entry_key = self._deciding.entry_key if description_of(asked).entry else None
        page = request_page(asked, self._viewer(person), flow, self._approvals.link(token), entry_key)
        return HTMLResponse(page, 200 if may_approve(person, asked) else 403)

    def decide(self, request: Request, token: str, form: QueryParams) -> Response:
        action = "console:deny" if form.get("decision") == "deny" else "console:approve"
        attempt = self._attempt(request, action, token, form.get("flow", ""))
        flow, person = attempt.flow, attempt.person
        with self._attempts.watching(attempt):
            case = self._admit(attempt)
            if (standing := self._standing(case)) is None:
                self._admission.require_fresh(person, case.request)
                self._deciding.decide(case, person, form, attempt.source)
                case = self._admission.to_see(person, flow)
            elif not stands(case, person, form):
                self._attempts.refused(attempt, "REQUEST_EXPIRED" if standing.status == 410 else "REQUEST_CLOSED")
        return RedirectResponse(f"{flow.page}/result{'' if stands(case, person, form) else '?late'}", 303)

    def _attempt(self, request: Request, action: str, token: str, flow_id: str) -> Attempt:
        flow = self._cookies.flow(request, flow_id)
        if flow is None or flow.token != token:
            raise sign_in_again("This page's sign-in has ended, or was made in another browser.")
        person = self._sign_ins.person(flow, Problem.named(request.query_params.get("problem", "")))
        return Attempt(action, flow, person, request.client.host if request.client else "")

    def _admit(self, attempt: Attempt) -> Case:
        self._sign_ins.require_active(attempt.person)
        return self._admission.to_see(attempt.person, attempt.flow)

    def _standing(self, case: Case) -> Standing | None:
        obstacle = self._obstacles.to(case) if case.state in ("pending", "approved") else None
        return standing_of(case, self._clock(), obstacle)

    def _can_list(self, person: Person) -> bool:
        return self._clock() < person.good_until(LISTING_SECONDS)

    def _viewer(self, person: Person) -> Viewer:
        return Viewer(person, self._clock(), self._addresses, self._provider.offered_sign_out_url())
