"""Each tool, called by the official client through the front's bundle and its family's."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median
from typing import Any, NamedTuple
from uuid import uuid4

from benchmarks.paths.estate import ATTENDEES, MIDDLE, Estate
from wicketgate_cli.mcp_client import McpClient
from wicketgate_vault.store.secrets import SECRET_ID

ROUNDS = 5
Arguments = dict[str, Any]
_KINDS = {"secrets": "secrets", "workloads": "workloads", "ai_agents": "aiAgents"}


class Timing(NamedTuple):
    function_ms: float
    """The family's CPU."""
    front_ms: float
    endpoint_ms: float
    """On the clock, with the client and the stand-ins."""


def time_tools(estate: Estate, handle: str) -> dict[str, Timing]:
    stack = estate.fleet.stack
    with McpClient(stack.url, stack.signer.token()) as client:
        # Otherwise the client asks for the output schemas in the midst of a call.
        client.tools()
        cases = _entra(estate) | _disco(estate) | _vault(estate, client, handle) | _calendar(estate, client)
        since = f"{datetime.now(UTC) - timedelta(hours=4):%Y-%m-%dT%H:%MZ}"
        cases["vault_admin_audit_logs"] = lambda: {"limit": estate.size.items, "since": since}
        assert cases.keys() == {entry["listing"]["name"] for entry in stack.settings.catalogue}
        return {tool: _time(estate, client, tool, arguments) for tool, arguments in cases.items()}


def _time(estate: Estate, client: McpClient, tool: str, make_arguments: Callable[[], Arguments]) -> Timing:
    samples = []
    for _ in range(1 + ROUNDS):
        arguments, started = make_arguments(), time.perf_counter()
        client.call(tool, **arguments)
        elapsed = (time.perf_counter() - started) * 1000
        family, front = estate.fleet.invocations[-2:]
        assert family.event["tool"] == tool
        samples.append((family.usage.cpu_ms, front.usage.cpu_ms, elapsed))
    return Timing(*map(median, zip(*samples[1:], strict=True)))


def _entra(estate: Estate) -> dict[str, Callable[[], Arguments]]:
    def application() -> Arguments:
        found = estate.fleet.stack.stand_ins["entra"].commits[0].content
        start = found.index(b'"', found.index(b'"apps": {') + 9) + 1
        return {"app_id": found[start : start + 36].decode(), "limit": min(100, estate.size.items)}

    return {
        "search_entra_applications": lambda: {
            "query": estate.chance.choice("aeiou"),
            "limit": min(50, estate.size.items),
        },
        "get_entra_application": application,
        "compare_entrascopes_scope_history": lambda: {"limit": min(100, estate.size.items)},
        "get_entrascopes_data_status": lambda: {"include_revisions": True},
    }


def _disco(estate: Estate) -> dict[str, Callable[[], Arguments]]:
    def entities() -> list[Arguments]:
        return [estate.entity(str(uuid4())) for _ in range(estate.size.items)]

    def doomed(kind: str) -> Arguments:
        origins = [estate.fleet.stack.stand_ins["disco"].put(kind, entity)["originId"] for entity in entities()]
        return {"originIds": origins, "expectedCount": len(origins)}

    cases: dict[str, Callable[[], Arguments]] = {"disco_summarize": dict}
    for slug, kind in _KINDS.items():
        cases[f"disco_query_{slug}"] = lambda: {"limit": estate.size.items}
        cases[f"disco_delete_{slug}"] = partial(doomed, kind)
        cases[f"disco_add_replace_{slug}"] = lambda: {"entities": entities()}
    return cases


def _vault(estate: Estate, client: McpClient, handle: str) -> dict[str, Callable[[], Arguments]]:
    secret = {"secretId": SECRET_ID.fullmatch(handle)[1]}
    running = {"command": "print", "args": [str(estate.size.reply_bytes)], "env": {"TOKEN": handle}}

    def new_secret() -> Arguments:
        return {"name": str(uuid4()), "tags": [f"tag{number}" for number in range(min(64, estate.size.items))]}

    def asked() -> Arguments:
        return {
            "confirmationToken": client.call("vault_delete_secret", **secret)["confirmationToken"],
            "approved": False,
        }

    return {
        "vault_status": dict,
        "vault_search": lambda: {"query": "key_1", "limit": min(200, estate.size.items)},
        "vault_list_tags": dict,
        "vault_get_secret": lambda: secret,
        "vault_generate_and_store_secret": new_secret,
        "vault_lease_secret": lambda: secret,
        "vault_revoke_lease": lambda: {"leaseId": client.call("vault_lease_secret", **secret)["leaseId"]},
        "vault_http_proxy": lambda: {"url": estate.target_url, "headers": {"Authorization": f"Bearer {handle}"}},
        "vault_run_command": lambda: running,
        "vault_inject_env": lambda: running,
        "vault_confirm_action": asked,
        "vault_delete_secret": lambda: secret,
        "vault_prompt_secret_oob": new_secret,
    }


def _calendar(estate: Estate, client: McpClient) -> dict[str, Callable[[], Arguments]]:
    def window(length: timedelta) -> Arguments:
        start = MIDDLE + timedelta(hours=estate.chance.randrange(48))
        return {"startUtc": start.isoformat(), "endUtc": (start + length).isoformat()}

    def new_event() -> Arguments:
        return {"calendarId": "team", "title": "Review", "idempotencyKey": str(uuid4()), **window(timedelta(hours=1))}

    def invitation() -> Arguments:
        event = client.call("calendar_create", **new_event())
        attendees = ATTENDEES[: estate.size.items]
        return {"calendarId": "team", "eventId": event["eventId"], "etag": event["etag"], "attendees": attendees}

    days = timedelta(days=min(31, estate.size.items))
    return {
        "calendar_list": dict,
        "calendar_read": lambda: {"calendarId": "team", **window(days)},
        "calendar_find_free": lambda: {
            "calendarIds": ["team"],
            "durationMinutes": 30,
            "timeZone": "UTC",
            **window(days),
        },
        "calendar_create": new_event,
        "calendar_invite": invitation,
    }
