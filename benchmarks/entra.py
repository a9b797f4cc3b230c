"""Varied Entra calls in the function alone, on the data and on ten times as much."""

import json
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from statistics import median, quantiles
from typing import Any

from benchmarks.options import Options
from benchmarks.report import table
from harness.environments import Environment, our_bundles
from wicketgate.call import Call, Caller, Rights
from wicketgate.deadline import Deadline
from wicketgate_cli.local.stack import LocalStack
from wicketgate_entra.operator.stand_in import StandInGitHub

CALLS = 400
_TOOLS = {
    "search": "search_entra_applications",
    "get": "get_entra_application",
    "history": "compare_entrascopes_scope_history",
}
_FIRST_HISTORY = "history, a pair's first time"


def run(options: Options) -> None:
    calls = list(_varied_calls(StandInGitHub(options.entra_data()), random.Random(options.seed)))
    (small, small_mb), (large, large_mb) = (_measure(options, times, calls) for times in (1, 10))
    rows = [
        (
            name,
            median(small[name]),
            quantiles(small[name], n=20)[-1],
            median(large[name]),
            median(large[name]) / median(small[name]),
        )
        for name in (*_TOOLS, _FIRST_HISTORY)
    ]
    source = "real" if options.real_entra_data else "invented"
    table(f"Entra on {source} data, CPU ms", ("Call", "Median", "95th percentile", "Ten times the data", "Ratio"), rows)
    print(f"\nPeak memory: {small_mb:.0f} MB, and {large_mb:.0f} MB with ten times the data.")


def _measure(
    options: Options, times: int, calls: list[tuple[str, dict[str, Any]]]
) -> tuple[dict[str, list[float]], float]:
    with (
        LocalStack(options={"entra": {"data": options.entra_data(times)}}) as stack,
        Environment(our_bundles(stack)["entra"]) as function,
    ):
        rights = Rights(stack.settings.config.grants, frozenset(["entra:read"]))
        function({"job": "refresh"})
        samples, compared = defaultdict(list), set()
        for name, arguments in calls:
            call = Call(_TOOLS[name], arguments, Caller("cognito", "dev"), rights, Deadline(time.time() + 21), "id")
            assert "result" in (reply := function(call.to_event())), (arguments, reply)
            samples[name].append(function.usage.cpu_ms)
            if name == "history" and (pair := (arguments["base_ref"], arguments["head_ref"])) not in compared:
                compared.add(pair)
                samples[_FIRST_HISTORY].append(function.usage.cpu_ms)
        return samples, function.usage.peak_mb


def _varied_calls(github: StandInGitHub, chance: random.Random) -> Iterator[tuple[str, dict[str, Any]]]:
    """Drawn from the data itself, so that common scopes and resources are asked for more often."""
    apps = [(key, app) for key, app in json.loads(github.commits[0].content)["apps"].items() if app["scopes"]]
    names = {row["resourceId"]: row["displayName"] for row in json.loads(github.names)}
    pairs = list(permutations((commit.sha for commit in github.commits), 2))
    for _ in range(CALLS):
        key, app = chance.choice(apps)
        resource, scopes = chance.choice(sorted(app["scopes"].items()))
        scope, word = chance.choice(scopes), chance.choice(app["name"].split())
        of_grants = [
            {"scope": scope},
            {"scope": scope[:5], "scope_match": "contains"},
            {"resource": names.get(resource, resource)},
            {"resource": resource, "scope": scope},
        ]
        yield "search", chance.choice([*of_grants, {"query": word}, {"foci": True}, {"redirect_uri": word}])
        yield "get", {"app_id": key} | chance.choice([*of_grants, {}, {"include_redirect_uris": True}])
        base, head = chance.choice(pairs)
        filters = chance.choice([*of_grants, {}, {"app_id": key}, {"query": word}])
        yield "history", {"base_ref": base, "head_ref": head} | filters
