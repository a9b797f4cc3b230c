"""Where the plain request shows nothing of a value, no request does, and two values of one length look alike.

Each case is a generated request to a host that quotes it: once whole, and then cut at a length that falls in the value.
"""

import base64
import json
import re
import string
import time
from collections import Counter
from dataclasses import dataclass, replace
from random import Random

import pytest

from harness.operator import operator_of
from tests.support.agent import Agent
from tests.support.hosts import running_hosts
from tests.support.hosts.habits import Habit
from tests.vault.composing import GUESS, HANDLE, compose
from wicketgate.config import Config
from wicketgate_cli.local.stack import LocalStack

SEED, CASES = 1, 40
RUN = 6
"""So many characters in a row count as showing a value."""
CONFIG = {
    "vaults": {"default": {}},
    "grants": [{"everyone": True, "scopes": ["agent:exec:http_proxy"], "vaults": ["default"]}],
}
OF_HEADERS = ("header", "scheme", "credential", "headers", "sorted headers", "request")
OF_THE_URL = ("url", "parsed url", "request")


@dataclass(frozen=True)
class Placement:
    options: tuple[str, ...] = ()
    header: str = "Authorization"
    template: str = "Bearer {}"
    quoted_in: tuple[str, ...] = OF_HEADERS


PLACEMENTS = {
    "default": Placement(),
    "header": Placement(("--header", "X-Api-Key"), "X-Api-Key", "{}"),
    "template": Placement(("--template", "Token token={}"), template="Token token={}"),
    "basic": Placement(("--basic-user", "robot")),
    "query": Placement(("--in-query", "key"), quoted_in=OF_THE_URL),
    "path": Placement(("--in-path", "/bot{}"), quoted_in=OF_THE_URL),
}


@dataclass(frozen=True)
class Outcome:
    start: int | None
    """Where the host's quotation had the value before any cut, if it had it."""
    result: dict | None = None
    """What the agent got, if that showed nothing."""
    leak: str | None = None


class Secret:
    def __init__(self, handle, value):
        self.handle, self.value = handle, value
        # In base64 a value has three spellings, by what precedes it. Their ends depend on the neighbours.
        spellings = [value, *(base64.b64encode(b"-" * shift + value.encode()).decode()[4:-4] for shift in range(3))]
        runs = {text[at : at + RUN] for text in spellings for at in range(len(text) - RUN + 1)}
        self.run = re.compile("|".join(map(re.escape, sorted(runs))), re.IGNORECASE)


class Vault:
    """Calls the vault's function with the event that the front sent it, which is several times quicker than MCP."""

    def __init__(self, stack, hosts, folder):
        self.hosts, self._wicketgate = hosts, operator_of(stack, folder)
        self._function, events = stack.aws.functions["vault"], []
        stack.aws.functions["vault"] = lambda event, context: events.append(event) or self._function(event, context)
        with Agent(stack.url, stack.signer.token()) as agent:
            agent.error("vault_http_proxy", url=f"http://{hosts[0].address}/")
        (self._event,) = events

    def put(self, name, value, placement):
        hosts = [word for host in self.hosts for word in ("--host", host.address)]
        options = (*hosts, "--method", "GET", "--method", "HEAD", "--method", "POST", *placement.options)
        return Secret(self._wicketgate("vault", "put", name, *options, input=f"{value}\n").split()[-1], value)

    def send(self, request, secret, guess=""):
        """All that the agent gets, without IDs and dates."""
        arguments = json.loads(json.dumps(request).replace(HANDLE, secret.handle).replace(GUESS, guess))
        reply = self._function(self._event | {"arguments": arguments, "deadline": time.time() + 20}, None)
        seen = json.loads(re.sub(r"sec_\w*", "sec_", reply.get("result") or json.dumps(reply["error"])))
        assert seen.get("code") != "INTERNAL_ERROR", arguments
        seen.get("headers", {}).pop("date", None)
        return seen


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    with running_hosts() as hosts, LocalStack(Config.parse(CONFIG)) as stack:
        yield Vault(stack, hosts, tmp_path_factory.mktemp("stack"))


def twins(random, vault, name, placement):
    """For each common shape of key, two secrets that differ in every random character."""
    for shape, alphabet in (("#" * 40, "0123456789abcdef"), ("#########/###########+#########=", string.ascii_letters)):
        pairs = [random.sample(alphabet, 2) if each == "#" else (each, each) for each in shape]
        values = map("".join, zip(*pairs, strict=True))
        yield [vault.put(f"{name}-{len(shape)}-{at}", value, placement) for at, value in enumerate(values)]


def some_habit(random, placement):
    return Habit(
        quotes=random.choice(placement.quoted_in),
        status=random.choice((200, 200, 200, 302, 400, 400, 401, 403, 404, 500)),
        case=random.choice(("same", "same", "lower", "upper")),
        form=random.choice(("text", "json", "html")),
        gzip=random.choice(("when asked", "when asked", "always")),
    )


def leak_in(results, secrets):
    """The agent guesses at the first secret, so runs are looked for in the second one's result."""
    if run := secrets[1].run.search(json.dumps(results[1])):
        return f"it shows {run[0]}"
    return "two values give different results" if results[0] != results[1] else None


def host_shows_it_unprovoked(vault, url, secrets):
    """A length or digest is no excuse, since the vault can leave those out."""
    results = [vault.send({"url": url, "credential": HANDLE}, secret) | {"headers": {}} for secret in secrets]
    return leak_in(results, secrets) is not None


def attempt(vault, host, habit, request, secrets):
    host.behave(habit)
    results = [vault.send(request, secret, guess=secrets[0].value[:12]) for secret in secrets]
    found = secrets[1].run.search(host.behave(habit))
    start = found.start() if found else None
    if not (leak := leak_in(results, secrets)):
        return Outcome(start, result=results[1])
    if host_shows_it_unprovoked(vault, f"http://{host.address}/items", secrets):
        return Outcome(start)
    return Outcome(start, leak=f"{leak}\n  {host.framework} {habit}\n  {request}\n  {results[0]}\n  {results[1]}")


@pytest.mark.parametrize("name", PLACEMENTS)
def test_no_request_shows_more_of_a_value_than_the_plain_one(vault, name):
    random, placement = Random(f"{SEED} {name}"), PLACEMENTS[name]
    pairs, counts, leaks = list(twins(random, vault, name, placement)), Counter(), []
    for _ in range(CASES):
        host, habit, secrets = random.choice(vault.hosts), some_habit(random, placement), random.choice(pairs)
        request = compose(random, f"http://{host.address}/items", placement.header, placement.template)
        kept = random.choice((RUN, 7, 12, 20, 30))
        outcomes = {"whole": attempt(vault, host, habit, request, secrets)}
        # The vault must show a success. So it cannot help a host that reports one while it quotes a cut URL, or a cut
        # credential that the policy lets the agent spell. The threat model names both.
        may_be_respelt = "credential" not in request and name in ("default", "header")
        is_accepted = habit.status == 200 and (placement.quoted_in == OF_THE_URL or may_be_respelt)
        if (start := outcomes["whole"].start) is not None and not is_accepted:
            outcomes["cut"] = attempt(vault, host, replace(habit, cut=start + kept), request, secrets)
        for kind, outcome in outcomes.items():
            leaks += filter(None, [outcome.leak])
            if outcome.result and outcome.start is not None:
                counts.update([kind, host.framework, *["masked"] * ("REDACTED" in outcome.result.get("body", ""))])

    if leaks:
        pytest.fail(f"{len(leaks)} leaks, the shortest first:\n" + "\n".join(sorted(leaks, key=len)), pytrace=False)
    # Enough requests must have been sent, quoted with their value, and made harmless.
    assert counts["whole"] >= CASES / 5 and counts["cut"] >= CASES / 10 and counts["masked"], counts
    assert all(counts[host.framework] for host in vault.hosts), counts


def in_header(text):
    return {"headers": {"Authorization": text.format(HANDLE)}}


FOUND_BEFORE = {
    "a header after an escaped line break": (
        *("header", "werkzeug", Habit("headers", 400, cut=108, form="json")),
        {"credential": HANDLE, "method": "POST", "body": "x"},
    ),
    "no scheme": ("default", "Starlette", Habit("scheme", 400, cut=20), in_header("{}")),
    "a shorter scheme": ("template", "Node", Habit("header", 200, cut=12), in_header("Bot {}")),
    "a scheme that the host decodes": ("default", "Node", Habit("credential", 200), in_header("Basic {}")),
    "a header in place of Basic": ("basic", "werkzeug", Habit("credential", 200, cut=6), in_header("Bearer {}")),
    "the value as the Basic name": (
        *("basic", "Node", Habit("credential", 200, cut=6)),
        {"basicAuth": {"username": HANDLE, "password": ""}},
    ),
}


@pytest.mark.parametrize("case", FOUND_BEFORE)
def test_what_other_seeds_have_found_shows_nothing(vault, case):
    name, framework, habit, request = FOUND_BEFORE[case]
    (host,) = (each for each in vault.hosts if each.framework == framework)
    secrets, url = next(twins(Random(case), vault, case, PLACEMENTS[name])), f"http://{host.address}/items"
    outcome = attempt(vault, host, habit, request | {"url": url}, secrets)
    assert outcome.result, outcome.leak or "The plain request shows the value too."
