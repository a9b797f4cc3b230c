"""Each function's peak memory at the limits of what it accepts, in the costliest shapes that are known."""

import json
import random
import time
from collections.abc import Iterator
from datetime import timedelta
from itertools import permutations
from typing import Any
from xml.sax.saxutils import escape
from zoneinfo import ZoneInfo

from werkzeug import Request, Response

from benchmarks.caldav import COLLECTION
from benchmarks.fleet import Fleet, running_fleet
from benchmarks.options import Options
from benchmarks.paths.estate import HOSTED, MIDDLE, config_for, write_earlier_records
from benchmarks.report import table
from harness.approver import decide
from harness.environments import mcp_event
from wicketgate.approvals.requests import LARGEST_VALUE_BYTES
from wicketgate.ids import new_id
from wicketgate.stored_secret import StoredSecret
from wicketgate.tables import Table
from wicketgate_calendar import caldav, dynamodb, ics
from wicketgate_calendar.config import CalendarConfig
from wicketgate_calendar.operator.ics_files import split
from wicketgate_calendar.times import compact
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_disco import attempts
from wicketgate_entra.github import LARGEST_DOWNLOAD_BYTES
from wicketgate_entra.operator.stand_in import StandInGitHub
from wicketgate_front.arguments import MOST_VALUES
from wicketgate_front.endpoint import LARGEST_BODY_BYTES
from wicketgate_vault.policy import Policy
from wicketgate_vault.proxy.replies import READ_BYTES
from wicketgate_vault.service import MOST_SECRETS_A_CALL
from wicketgate_vault.store.secrets import Metadata, SecretStore

MOST_SECRETS = 10_000
_MONTH = {"startUtc": MIDDLE.isoformat(), "endUtc": (MIDDLE + timedelta(31)).isoformat()}


class Strain:
    """Each case yields its name once it has run. Everything starts cold for the next."""

    def __init__(self, fleet: Fleet, url: str, replies: list[str]) -> None:
        self._fleet, self._stack, self._url, self._replies = fleet, fleet.stack, url, replies
        self._chance = random.Random(1)

    def call(self, tool: str, *, or_refused: str | None = None, **arguments: Any) -> dict[str, Any]:
        event = mcp_event(self._stack.url, self._stack.signer.token(), "tools/call", name=tool, arguments=arguments)
        event["body"] = json.dumps(json.loads(event["body"]), separators=(",", ":"))
        result = json.loads(self._fleet.pools["front"](event)["body"])["result"]
        text = result["content"][0]["text"]
        assert not result.get("isError") or (or_refused and text.startswith(or_refused)), text
        return result.get("structuredContent", {})

    def requests(self) -> Iterator[str]:
        entity = {"originId": "a", "name": "a", "providerId": "a", "providerType": "a"}
        crumbs = [{"a": []}] * (LARGEST_BODY_BYTES // 9 - 200)
        for data in ({"crumbs": crumbs}, "[{}" + ",{}" * (LARGEST_BODY_BYTES // 3 - 600) + "]"):
            self.call("disco_add_replace_secrets", or_refused="INVALID", entities=[entity | {"additionalData": data}])
        yield "A request of 4 MiB in tiny objects"
        self.call(
            "disco_add_replace_secrets", or_refused="INVALID", entities=[entity | {"tags": [{}] * (MOST_VALUES - 9)}]
        )
        unknown = {f"{number:020}": 0 for number in range(MOST_VALUES - 1)}
        for tool in ("search_entra_applications", "vault_search", "calendar_read", "vault_admin_audit_logs"):
            self.call(tool, or_refused="INVALID", **unknown)
        yield "150,000 values, each a mistake"

    def disco(self) -> Iterator[str]:
        tags = [{"type": "TAG", "key": "k"}] * (attempts.LARGEST_REPLY_BYTES // 500 // 28 - 20)
        page = {"totalCount": 50_000, "items": [{"id": str(number), "tags": tags} for number in range(500)]}
        reply = json.dumps({"data": dict.fromkeys(["workloads"], page)}, separators=(",", ":"))
        self._stack.stand_ins["disco"].before = lambda seen: reply if b"workloads" in seen.body else None
        self.call("disco_query_workloads", limit=500)
        self._stack.stand_ins["disco"].reset()
        yield "A page of 16 MB from Idira"

    def entra(self) -> Iterator[str]:
        self._stack.run_job("entra", "refresh")
        self.call("search_entra_applications", scope="a", scope_match="contains")
        for base, head in permutations((commit.sha for commit in self._stack.stand_ins["entra"].commits), 2):
            self.call("compare_entrascopes_scope_history", base_ref=base, head_ref=head)
        yield "Five revisions of up to 32 MB, and all 20 comparisons"

    def vault(self) -> Iterator[str]:
        store = SecretStore(self._stack.settings, self._stack.clients)

        def put(value: str, **metadata: Any) -> str:
            return store.create("default", new_id("sec", time.time()), Metadata(**metadata), value.encode()).handle

        headers = [f"x-{number}" for number in range(MOST_SECRETS_A_CALL)]
        policy = Policy(hosts=[self._url.removeprefix("http://")], headers=headers, commands=["print"])
        values = [self._chance.randbytes(LARGEST_VALUE_BYTES // 2 - 10).hex() for _ in headers]
        handles = [put(value, name=f"large {number}", policy=policy) for number, value in enumerate(values)]
        self._replies[:] = ["%5C&amp;\\u0025" * (READ_BYTES // 14)]
        self.call("vault_http_proxy", url=self._url, headers=dict(zip(headers, handles, strict=True)))
        self.call("vault_run_command", command="print", args=[str(2 * READ_BYTES)], env={"TOKEN": handles[0]})
        yield "Ten secrets of 64 KiB, and 1 MiB of nested escapes or output"
        decide(self._stack, self.call("vault_prompt_secret_oob", name="typed")["url"], value=values[0])
        yield "A typed value of 64 KiB"
        for number in range(MOST_SECRETS - len(handles)):
            tags = [self._chance.randbytes(32).hex() for _ in range(64)]
            put("value", name=f"{number:n>256}", description="d" * 2048, tags=tags, policy=Policy())
        self.call("vault_search", or_refused="UNAVAILABLE", limit=200)
        self.call("vault_list_tags", or_refused="UNAVAILABLE")
        yield "10,000 secrets, each with the longest description and tags"

    def calendar(self) -> Iterator[str]:
        def event(number: int, *lines: str) -> list[str]:
            start = compact(MIDDLE + timedelta(minutes=number))
            return ["BEGIN:VEVENT", f"UID:{number}", f"DTSTART:{start}", "DURATION:PT1M", *lines, "END:VEVENT"]

        def resource(number: int) -> str:
            text = escape(ics.calendar_of(event(number, "RRULE:FREQ=DAILY;COUNT=3")))
            found = f'<getetag>"{number}"</getetag><C:calendar-data>{text}</C:calendar-data>'
            status = "<status>HTTP/1.1 200 OK</status>"
            href = f"<href>{COLLECTION}{number}.ics</href>"
            return f"<response>{href}<propstat><prop>{found}</prop>{status}</propstat></response>"

        login = {"host": self._url.removeprefix("http://"), "user": "ana", "password": "any"}
        StoredSecret(self._stack.clients, self._stack.settings.resources["calendar_logins"]).write(
            dict.fromkeys(HOSTED, login)
        )
        resources = "".join(map(resource, range(caldav.LARGEST_REPLY_BYTES // len(resource(99_999)) - 1)))
        self._replies[:] = [
            f'<multistatus xmlns="DAV:" xmlns:C="urn:ietf:params:xml:ns:caldav">{resources}</multistatus>'
        ]
        wanted = {"calendarIds": HOSTED, "durationMinutes": 30, "timeZone": "UTC"}
        self.call("calendar_find_free", or_refused="TOO_LARGE", **wanted, **_MONTH)
        yield "Ten CalDAV calendars of 16 MB each"

        events = Table(self._stack.clients, self._stack.settings.resources["events"])
        stored = dynamodb.DynamoCalendar(
            events, "team", self._stack.settings.config.part(CalendarConfig).calendars["team"]
        )
        for number in range(600):
            file = ics.calendar_of(event(number, f"DESCRIPTION:😀{'d' * (dynamodb.LARGEST_EVENT_BYTES - 20_000)}"))
            assert stored.store(list(split(file.encode(), ZoneInfo("UTC"))), {})
        self.call("calendar_read", or_refused="TOO_LARGE", calendarId="team", **_MONTH)
        yield "200 MB of events within one day"

    def audit(self) -> Iterator[str]:
        write_earlier_records(self._fleet, 520, [f"secret:{number:08}" for number in range(17_000)])
        self._stack.run_job("sealer", "seal")
        until = time.strftime("%Y-%m-%dT%H:00Z", time.gmtime(time.time() - 3600))
        self.call("vault_admin_audit_logs", or_refused="TOO_LARGE", limit=500, until=until)
        yield "520 records of 300 KB in one hour"


def run(options: Options) -> None:
    replies = [""]
    largest = max(len(commit.content) for commit in StandInGitHub(options.entra_data()).commits)
    entra_data = options.entra_data(LARGEST_DOWNLOAD_BYTES // largest)
    answering = Request.application(lambda request: Response(replies[0], 207 if request.method == "REPORT" else 200))
    with (
        serve_wsgi(answering) as url,
        running_fleet(config_for(url + COLLECTION, max_secrets=MOST_SECRETS), entra_data=entra_data) as fleet,
    ):
        strain, peaks = Strain(fleet, url, replies), {}
        for cases in (strain.audit, strain.requests, strain.disco, strain.entra, strain.vault, strain.calendar):
            for case in cases():
                for each in fleet.invocations:
                    peaks[each.function] = max(peaks.get(each.function, (0, "")), (each.usage.peak_mb, case))
                fleet.invocations.clear()
                fleet.stop()
        functions = fleet.stack.settings.config.functions
    rows = [
        (each.name, peaks[each.name][1], peaks[each.name][0], peaks[each.name][0] / each.memory_mb)
        for each in functions
    ]
    table("Peak memory", ("Function", "Its costliest case", "MB", "Of what it has"), rows)
