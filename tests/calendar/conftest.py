import secrets
import subprocess
import sys
import time
from contextlib import suppress

import httpx2
import pytest

from harness.operator import operator_of
from tests.support.agent import Agent
from tests.support.clock import Clock
from tests.support.wire import http
from wicketgate.config import Config
from wicketgate.outbound.transport import SocketTransport
from wicketgate_calendar.manifest import CALENDAR_SCOPES
from wicketgate_cli.local.serving import listen
from wicketgate_cli.local.stack import LocalStack

LOGIN = ("ana", "a pässword")
ZONES = ("Europe/Berlin", "America/Los_Angeles", "America/New_York", "UTC")
YEAR = {
    "start": "2026-01-01T00:00:00Z",
    "end": "2027-01-01T00:00:00Z",
    "allowed_attendees": ["Ana@example.com", "bo@example.com"],
}
WEEK = {
    "start": "2026-10-05T00:00:00Z",
    "end": "2026-10-12T00:00:00Z",
    "max_range_days": 2,
    "allowed_attendees": ["bo@example.com"],
}


@pytest.fixture(scope="module")
def radicale(tmp_path_factory):
    folder = tmp_path_factory.mktemp("radicale")
    (folder / "users").write_text(":".join(LOGIN), "utf-8")
    with listen(0) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = [
        "--config=",
        f"--server-hosts={address}",
        f"--storage-filesystem-folder={folder}",
        "--logging-level=critical",
    ]
    options += [
        "--auth-type=htpasswd",
        f"--auth-htpasswd-filename={folder}/users",
        "--auth-htpasswd-encryption=plain",
        "--auth-delay=0",
    ]
    with subprocess.Popen([sys.executable, "-m", "radicale", *options]) as server:
        try:
            while server.poll() is None:
                with suppress(httpx2.TransportError):
                    http.get(f"http://{address}/")
                    break
                time.sleep(0.1)
            yield f"http://{address}/ana/"
        finally:
            server.kill()


class Wire:
    """The calendar function's transport. `fault` gets each request and the means to send it."""

    def __init__(self):
        self._send, self.sent, self.fault = SocketTransport(), [], None

    def __call__(self, request):
        self.sent.append(request)
        return self.fault(request, self._send) if self.fault else self._send(request)


@pytest.fixture(scope="module")
def stack(radicale, tmp_path_factory):
    calendars = {"small": {"max_events": 2}, "cautious": {"caldav_url": f"{radicale}caldav0"}}
    calendars["shared"] = {"max_events_per_caller": 2}
    for number, zone in enumerate(ZONES):
        calendars[f"dynamodb{number}"] = {"time_zone": zone}
        calendars[f"caldav{number}"] = {
            "time_zone": zone,
            "caldav_url": f"{radicale}caldav{number}",
            "caldav_invitations": True,
        }
    grants = [
        {"group": group, "scopes": scopes, "calendar": {"id": name, **dates}}
        for name in calendars
        for group, scopes, dates in (
            ("year", CALENDAR_SCOPES, YEAR),
            ("week", CALENDAR_SCOPES, WEEK),
            ("reader", ["calendar:read"], YEAR),
        )
    ]
    config = Config.parse(
        {"calendars": calendars, "grants": grants, "entra": {"enabled": False}, "server": {"call_seconds": 8}}
    )
    wire, clock = Wire(), Clock()

    def adjust(function, clients):
        if function == "calendar":
            clients.clock, clients.transport = clock, wire

    with LocalStack(config, adjust_clients=adjust) as running:
        running.wire, running.clock = wire, clock
        running.wicketgate = operator_of(running, tmp_path_factory.mktemp("stack"))
        for number in range(len(ZONES)):
            http.request("MKCALENDAR", f"{radicale}caldav{number}/", auth=LOGIN).raise_for_status()
            running.wicketgate("calendar", "login", f"caldav{number}", "--user", LOGIN[0], input=LOGIN[1])
        yield running


class Place:
    """One empty calendar, and what its owner can do to it behind Wicketgate's back."""

    def __init__(self, stack, radicale, folder, backend, zone):
        self.id, self.on_caldav = f"{backend}{ZONES.index(zone)}", backend == "caldav"
        self.url, self._stack, self._folder = f"{radicale}{self.id}/", stack, folder
        if self.on_caldav:
            for method in ("DELETE", "MKCALENDAR"):
                http.request(method, self.url, auth=LOGIN).raise_for_status()
        else:
            table = stack.clients.aws("dynamodb")
            name = stack.settings.resources["events"]
            for item in table.scan(TableName=name)["Items"]:
                if item["pk"]["S"] == f"calendar#{self.id}":
                    table.delete_item(TableName=name, Key={key: item[key] for key in ("pk", "sk")})

    def put(self, *resources):
        if not self.on_caldav:
            (self._folder / "put.ics").write_text("".join(resources), "utf-8", newline="")
            self._stack.wicketgate("calendar", "import", self.id, self._folder / "put.ics")
            return
        for resource in resources:
            http.put(f"{self.url}{secrets.token_hex(4)}.ics", content=resource.encode(), auth=LOGIN).raise_for_status()

    def text(self):
        whole = (
            http.get(self.url, auth=LOGIN).text
            if self.on_caldav
            else self._stack.wicketgate("calendar", "export", self.id)
        )
        return whole.replace("\r\n", "\n").replace("\n ", "")


@pytest.fixture
def place_at(stack, radicale, tmp_path):
    stack.wire.fault, stack.aws.interceptor = None, None
    return lambda backend, zone="Europe/Berlin": Place(stack, radicale, tmp_path, backend, zone)


@pytest.fixture(params=["dynamodb", "caldav"])
def backend(request):
    return request.param


@pytest.fixture
def place(place_at, backend):
    return place_at(backend)


def connected(stack, *groups, subject=None):
    return Agent(stack.url, stack.signer.token(subject or secrets.token_hex(4), None, groups))


@pytest.fixture
def agent(stack):
    with connected(stack, "year") as client:
        yield client


def event(start, end, *more, title="Meeting", uid=None):
    """Times are days of October 2026 with an hour, such as `05T09`."""
    lines = [f"UID:{uid or secrets.token_hex(8)}", "DTSTAMP:20260101T000000Z", f"SUMMARY:{title}", *more]
    lines += [f"DTSTART:202610{start}0000Z", f"DTEND:202610{end}0000Z"]
    return "\r\n".join(
        ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:test", "BEGIN:VEVENT", *lines, "END:VEVENT", "END:VCALENDAR", ""]
    )


def window(start, end):
    return {"startUtc": f"2026-10-{start}:00:00Z", "endUtc": f"2026-10-{end}:00:00Z"}


def spans(items):
    return [(item["startUtc"][8:13], item["endUtc"][8:13]) for item in items]
