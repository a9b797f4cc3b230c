"""Agents that mix reads and changes through the official client, and retry as the errors tell them to."""

import random
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from mcp.shared.exceptions import MCPError

from benchmarks.load.world import ATTENDEE, World
from wicketgate_cli.mcp_client import McpClient, ToolFailed

_ATTEMPTS = 4


@dataclass(frozen=True)
class Change:
    kind: str
    marker: str
    answers: list[dict[str, Any]]
    """Each success. With none, the change was never acknowledged."""
    errors: list[str]


class Agent:
    def __init__(self, world: World, number: int, seed: int, calls: int) -> None:
        self._world, self._calls = world, calls
        self._chance = random.Random(f"{seed} {number}")
        self._markers = (f"mark-{number}-{index}z" for index in count())
        self._lease_seconds = count(1)
        self._uninvited: list[dict[str, str]] = []
        self.subject = f"agent{number}"
        self.token = world.fleet.stack.signer.token(self.subject)
        self._errors: list[str] = []
        self.changes: list[Change] = []
        self.outcomes: Counter[str] = Counter()

    def run(self) -> None:
        weights = {
            self._read: 45,
            self._create_event: 12,
            self._invite: 4,
            self._proxy: 14,
            self._run_command: 4,
            self._generate: 2,
            self._replace_secret: 3,
            self._lease: 4,
            self._push: 8,
            self._delete: 4,
        }
        with ExitStack() as opened:
            self._connect(opened)
            # Each kind comes once first, so that even a short run has them all.
            steps = list(weights)
            while self.outcomes.total() < self._calls:
                (steps.pop(0) if steps else self._chance.choices(list(weights), list(weights.values()))[0])()

    def _connect(self, opened: ExitStack) -> None:
        for attempts_left in reversed(range(40)):
            try:
                self._client = opened.enter_context(McpClient(self._world.fleet.stack.url, self.token))
                return
            except (MCPError, ExceptionGroup):
                if not attempts_left:
                    raise
                time.sleep(1)

    def _call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
        try:
            answer = self._client.call(tool, **arguments)
        except ToolFailed as error:
            self._errors.append(str(error))
            self.outcomes[str(error).partition(":")[0]] += 1
        except MCPError:
            self._errors.append("No answer")
            self.outcomes["HTTP 5xx"] += 1
            time.sleep(0.5)
        else:
            self.outcomes["ok"] += 1
            return answer
        return None

    def _change(self, kind: str, marker: str, tool: str, *, keyed: bool = True, **arguments: Any) -> Any:
        arguments |= {"idempotencyKey": marker} if keyed else {}
        self._errors = []
        answer = next(filter(None, (self._call(tool, arguments) for _ in range(_ATTEMPTS if keyed else 1))), None)
        # As if the answer had been lost on its last stretch.
        again = self._call(tool, arguments) if answer and keyed and self._chance.random() < 0.15 else None
        self.changes.append(Change(kind, marker, list(filter(None, (answer, again))), [*self._errors]))
        return answer

    def _times(self, length: timedelta) -> dict[str, str]:
        start = datetime(2021, 1, 1, tzinfo=UTC) + timedelta(hours=self._chance.randrange(100_000))
        return {"startUtc": start.isoformat(), "endUtc": (start + length).isoformat()}

    def _read(self) -> None:
        reads = [
            ("search_entra_applications", {"scope": "User.Read"}),
            ("get_entra_application", {"app_name": "Example Chat"}),
            ("compare_entrascopes_scope_history", {}),
            ("disco_query_workloads", {"limit": 5}),
            ("vault_status", {}),
            ("vault_get_secret", {"secretId": self._world.secret_id}),
            ("calendar_read", {"calendarId": self._calendar(), **self._times(timedelta(days=30))}),
        ]
        self._call(*self._chance.choice(reads))

    def _calendar(self) -> str:
        return "hosted" if self._chance.random() < 0.2 else "team"

    def _create_event(self) -> None:
        marker, place = next(self._markers), {"calendarId": self._calendar()}
        times = self._times(timedelta(hours=1))
        if event := self._change("event", marker, "calendar_create", title=marker, **place, **times):
            self._uninvited.append(place | {"eventId": event["eventId"], "etag": event["etag"], "title": marker})

    def _invite(self) -> None:
        if self._uninvited:
            event = self._uninvited.pop()
            self._change("invitation", event.pop("title"), "calendar_invite", attendees=[ATTENDEE], **event)

    def _proxy(self) -> None:
        marker, world = next(self._markers), self._world
        request = {"url": f"{world.target_url}/{marker}", "headers": {"Authorization": f"Bearer {world.handle}"}}
        keyed = self._chance.random() < 0.8
        answer = self._change("effect", marker, "vault_http_proxy", keyed=keyed, method="POST", **request)
        if answer and answer["status"] != 200:
            # The upstream's own error acknowledges nothing.
            self.changes[-1].answers.clear()

    def _run_command(self) -> None:
        marker, env = next(self._markers), {"TOKEN": self._world.handle}
        answer = self._change("effect", marker, "vault_run_command", command="note", args=[marker], env=env)
        if answer and answer.get("timedOut"):
            self.changes[-1].answers.clear()

    def _generate(self) -> None:
        marker = next(self._markers)
        self._change("secret", marker, "vault_generate_and_store_secret", name=marker)

    def _replace_secret(self) -> None:
        if own := [change.answers[0]["id"] for change in self.changes if change.kind == "secret" and change.answers]:
            # A replacement keeps the name, so its length stands in for the marker.
            secret_id = self._chance.choice(own)
            length = 16 + sum(secret_id in change.marker for change in self.changes)
            arguments: dict[str, Any] = {"secretId": secret_id, "byteLength": length, "encoding": "hex"}
            self._change("secret", f"{secret_id}-{length}z", "vault_generate_and_store_secret", **arguments)

    def _lease(self) -> None:
        # A lease has no room for text, so its length stands in for the marker.
        seconds = next(self._lease_seconds)
        marker = f"lease-{self.subject}-{seconds}z"
        self._change("lease", marker, "vault_lease_secret", secretId=self._world.secret_id, ttlSeconds=seconds)

    def _push(self) -> None:
        marker = next(self._markers)
        entity = {"originId": marker, "name": "pushed", "providerId": "p", "providerType": "AWS"}
        self._change("row", marker, "disco_add_replace_workloads", entities=[entity])

    def _delete(self) -> None:
        marker = next(self._markers)
        with (idira := self._world.fleet.stack.stand_ins["disco"]).lock:
            idira.put(
                "secrets", {"id": marker, "originId": marker, "name": "n", "providerId": "p", "providerType": "AWS"}
            )
        self._change("effect", marker, "disco_delete_secrets", originIds=[marker])
