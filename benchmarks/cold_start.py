"""CPU time from starting Python to the first authenticated answer, and for a warm one, beside the peers."""

import json
from collections import defaultdict
from contextlib import ExitStack
from statistics import median
from typing import Any

from benchmarks.fleet import Fleet, running_fleet
from benchmarks.options import Options
from benchmarks.peers import PEERS, peer_bundle
from benchmarks.report import table
from harness.environments import MODERN, Bundle, Environment, mcp_event, result_of
from harness.first_calls import FIRST_CALLS, WEEK

ROUNDS, WARM_CALLS = 9, 40
LEGACY = "2025-11-25"
OURS = "Wicketgate"
USUAL, COMPILED = (f"{PEERS['mcpserver']}, {form}" for form in ("as usually bundled", "with bytecode"))


def run(options: Options) -> None:
    with running_fleet(entra_data=options.entra_data()) as fleet:
        contenders = {OURS: fleet.bundles["front"]} | {
            f"{title}, {form}": peer_bundle(name, fleet.stack, bytecode=form == "with bytecode")
            for name, title in PEERS.items()
            for form in ("as usually bundled", "with bytecode")
        }
        _fill(fleet)
        _report_cold(fleet, contenders)
        _report_warm(fleet, {name: bundle for name, bundle in contenders.items() if "usually" not in name})
        listed = [entry["listing"] for entry in fleet.stack.settings.catalogue]
        seen = [{part: tool[part] for part in ("name", "description", "inputSchema")} for tool in listed]
        size = len(json.dumps(seen, separators=(",", ":")))
        print(f"\nNames, descriptions and input schemas of all {len(seen)} tools: {size:,} bytes")


def _event(fleet: Fleet, method: str, **params: Any) -> dict[str, Any]:
    return mcp_event(fleet.stack.url, fleet.stack.signer.token(), method, **params)


def _call(fleet: Fleet, tool: str, arguments: dict[str, Any]) -> None:
    result_of(fleet.pools["front"](_event(fleet, "tools/call", name=tool, arguments=arguments)))


def _fill(fleet: Fleet) -> None:
    """So that each first answer has something to read and decrypt."""
    fleet.stack.run_job("entra", "refresh")
    _call(fleet, "vault_generate_and_store_secret", {"name": "first"})
    _call(fleet, "calendar_create", {"calendarId": "team", "title": "First", "idempotencyKey": "first", **WEEK})
    fleet.stack.run_job("sealer", "seal")


def _report_cold(fleet: Fleet, contenders: dict[str, Bundle]) -> None:
    event, times = _event(fleet, "tools/list"), defaultdict(list)
    # Taking turns spreads any change in the machine's speed over all of them.
    for _ in range(ROUNDS):
        for name, bundle in contenders.items():
            with Environment(bundle) as environment:
                assert len(result_of(environment(event))["tools"]) == len(fleet.stack.settings.catalogue)
                times[name].append(environment.usage.cpu_ms)
        for family, (tool, arguments) in FIRST_CALLS.items():
            fleet.stop()
            _call(fleet, tool, arguments)
            inner, outer = (invocation.usage.cpu_ms for invocation in fleet.invocations[-2:])
            times[family].append(inner)
            times[f"front and {family}"].append(inner + outer)
    ms = {name: median(samples) for name, samples in times.items()}
    rows = [(name, ms[name], ms[OURS] / ms[name]) for name in contenders]
    table("Cold start to an authenticated `tools/list`", ("Server", "CPU ms", "Ours / theirs"), rows)
    rows = [
        (name, ms[name], ms[name] / ms[COMPILED], ms[f"front and {name}"], ms[f"front and {name}"] / ms[USUAL])
        for name in FIRST_CALLS
    ]
    columns = ("Family", "Alone, CPU ms", "/ MCPServer with bytecode", "With a cold front", "/ MCPServer as usual")
    table("Cold start to a first `tools/call`", columns, rows)


def _report_warm(fleet: Fleet, contenders: dict[str, Bundle]) -> None:
    requests = {
        "`tools/list`": lambda: [_event(fleet, "tools/list", version=MODERN)] * WARM_CALLS,
        f"`tools/list` in {LEGACY}": lambda: [_event(fleet, "tools/list", version=LEGACY)] * WARM_CALLS,
        "`tools/list`, a new token each time": lambda: [_event(fleet, "tools/list") for _ in range(WARM_CALLS)],
        "`tools/call`": lambda: [_event(fleet, "tools/call", name="calendar_list", arguments={})] * WARM_CALLS,
    }
    times = defaultdict(list)
    with ExitStack() as running:
        servers = {name: running.enter_context(Environment(bundle)) for name, bundle in contenders.items()}
        for request, make_events in [*requests.items()] * ROUNDS:
            events = make_events()
            for name, server in servers.items():
                for event in events:
                    result_of(server(event))
                    times[request, name].append(server.usage.cpu_ms)
    ms = {key: median(samples) for key, samples in times.items()}
    peers = [name for name in contenders if name != OURS]
    rows = [
        (each, ms[each, OURS], *(f"{ms[each, peer]:.2f} ({ms[each, OURS] / ms[each, peer]:.2f})" for peer in peers))
        for each in requests
    ]
    columns = ("Request", OURS, *(peer.removesuffix(", with bytecode") for peer in peers))
    table("Warm, CPU ms (ours / theirs)", columns, rows)
