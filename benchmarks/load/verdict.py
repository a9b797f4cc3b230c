"""What must hold after a run. Each check yields what it finds wrong."""

import base64
import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote_plus

from benchmarks.caldav import LOGIN, http
from benchmarks.load.agents import Agent, Change
from benchmarks.load.world import ATTENDEE, MARKER, World
from harness.audit_log import verify
from harness.operator import audit_records, table_items
from wicketgate.audit.store import Store
from wicketgate.audit.verifier import Report
from wicketgate.manifest import Bucket, Table
from wicketgate_vault.store.secrets import Secret, SecretStore

# API Gateway waits 29 s, of which a call may use 21.
_SECONDS_PAST_THE_CALL = 8
_SECONDS_IN_TRANSIT = 1
_NOTHING_HAPPENED = re.compile(r"(?i)nothing (ran|was)|sent nothing|so it was refused|^COMMAND_NOT_RUN")
_CRASHED = re.compile(r"INTERNAL_ERROR|INTEGRITY_ERROR|\"code\":-32")
_INJECTED = {
    *("ThrottlingException", "TooManyRequestsException", "InternalServerError", "ServiceException"),
    *(
        "ReadTimeoutError",
        "ConnectionClosedError",
        "TimeoutError",
        "ChildProcessError",
        "AuditUnavailable",
        "ClaimLost",
    ),
}
_BASE32 = str.maketrans("jkmnpqrstvwxyz", "ijklmnopqrstuv")


@dataclass
class Verdict:
    world: World
    agents: list[Agent]

    def __post_init__(self) -> None:
        self.stack, self.invocations = self.world.fleet.stack, self.world.fleet.invocations
        self.changes: list[Change] = [change for agent in self.agents for change in agent.changes]

    def problems(self) -> dict[str, list[str]]:
        checks: dict[str, Callable[[], Iterator[str]]] = {
            "Every acknowledged change exists exactly once": self._lost_changes,
            "No change or outside effect happened twice": self._repeats,
            "No change happened that was said not to": self._false_refusals,
            "Every effect has its intent record, and every read its outcome": self._unrecorded,
            "The log verifies, and all of it is sealed": self._log_faults,
            "No planted secret escaped": self._leaks,
            "No call outlived its deadline": self._overruns,
            "No call crashed its function": self._crashes,
        }
        return {claim: list(check()) for claim, check in checks.items()}

    @cached_property
    def found(self) -> Counter[tuple[str, str]]:
        """How often each kind and marker is to be found, read from the stores and upstreams themselves."""
        found = Counter(("effect", marker) for marker, _ in self.world.all_effects())
        # A push replaces its row, so it may be sent again.
        found.update(("row", origin) for origin in self.stack.stand_ins["disco"].rows["workloads"])
        for secret in (each for each in self._secrets if each.metadata.creator):
            length = len(self._store.value(secret)) // 2
            found["secret", secret.metadata.name if secret.version == 1 else f"{secret.id}-{length}z"] += 1
        stored = "".join(item["ics"]["S"] for item in table_items(self.stack, "events") if "ics" in item)
        hosted = http.get(self.world.caldav_url, auth=LOGIN).text
        for event in (stored + hosted).replace("\r\n ", "").split("BEGIN:VEVENT")[1:]:
            marker = MARKER.search(event)[0]
            found.update([("event", marker), *[("invitation", marker)] * event.count(f"mailto:{ATTENDEE}")])
        for item in table_items(self.stack, "secrets"):
            if owner := re.fullmatch(r"leases#cognito:(.*)", item["pk"]["S"]):
                # An ID starts with its time.
                taken = int(item["sk"]["S"].removeprefix("lease_")[:10].translate(_BASE32), 32) / 1000
                found["lease", f"lease-{owner[1]}-{round(float(item['expiresAt']['N']) - taken)}z"] += 1
        return +found

    @cached_property
    def log(self) -> Report:
        return verify(Store(self.stack.settings, self.stack.clients), time.time())

    @cached_property
    def _printed(self) -> str:
        self.world.fleet.log.seek(0)
        return self.world.fleet.log.read().decode()

    @cached_property
    def _store(self) -> SecretStore:
        return SecretStore(self.stack.settings, self.stack.clients)

    @cached_property
    def _secrets(self) -> list[Secret]:
        newest = self._store.scan("default", with_values=True)
        return [version for secret in newest for version in (secret, *self._store.earlier_versions(secret))]

    @cached_property
    def _attempts(self) -> dict[str, list[dict]]:
        """The events that carried each marker to a family."""
        attempts: dict[str, list[dict]] = {}
        for event in (each.event for each in self.invocations if "tool" in each.event):
            text = json.dumps(event["arguments"])
            for marker in {*MARKER.findall(text), event["arguments"].get("idempotencyKey")}:
                attempts.setdefault(marker, []).append(event)
        return attempts

    def _lost_changes(self) -> Iterator[str]:
        for change in (each for each in self.changes if each.answers):
            if (times := self.found[change.kind, change.marker]) != 1:
                yield f"{change.kind} {change.marker} exists {times} times"
            if len({json.dumps(answer | {"replayed": None}, sort_keys=True) for answer in change.answers}) > 1:
                yield f"{change.kind} {change.marker} got two different answers"

    def _repeats(self) -> Iterator[str]:
        return (f"{kind} {marker} happened {times} times" for (kind, marker), times in self.found.items() if times > 1)

    def _false_refusals(self) -> Iterator[str]:
        for change in (each for each in self.changes if each.errors and not each.answers):
            if all(map(_NOTHING_HAPPENED.search, change.errors)) and self.found[change.kind, change.marker]:
                yield f"{change.kind} {change.marker} happened after {change.errors}"

    def _unrecorded(self) -> Iterator[str]:
        recorded = {(record["kind"], record.get("call")) for record in audit_records(self.stack)}
        listings = (each["listing"] for each in self.stack.settings.catalogue)
        with_intent = {each["name"] for each in listings if not each["annotations"]["readOnlyHint"]}
        for kind, marker in self.found:
            attempts = self._attempts.get(marker)
            if not attempts or any(("intent", event["correlationId"]) not in recorded for event in attempts):
                yield f"{kind} {marker} lacks an intent"
        for each in self.invocations:
            if each.function == "front" and "structuredContent" in (each.reply or {}).get("body", ""):
                call = each.event["requestContext"]["requestId"]
                if (
                    json.loads(each.event["body"])["params"]["name"] not in with_intent
                    and ("outcome", call) not in recorded
                ):
                    yield f"the read {call} was answered without a record"

    def _log_faults(self) -> Iterator[str]:
        yield from map(str, self.log.findings)
        if (stored := len(audit_records(self.stack))) != self.log.sealed:
            yield f"{self.log.sealed} of {stored} records are sealed"

    def _leaks(self) -> Iterator[str]:
        stack, places = self.stack, {"the functions' logs": self._printed}
        places["replies"] = json.dumps([each.reply for each in self.invocations if each.function != "runner"])
        places["events"] = json.dumps([each.event for each in self.invocations if "tool" in each.event])
        for resource in stack.settings.config.resources:
            if isinstance(resource, Table):
                places[resource.name] = str(table_items(stack, resource.name))
            elif isinstance(resource, Bucket):
                s3, name = stack.clients.aws("s3"), stack.settings.resources[resource.name]
                keys = [each["Key"] for each in s3.list_objects_v2(Bucket=name).get("Contents", ())]
                places[resource.name] = str([s3.get_object(Bucket=name, Key=key)["Body"].read() for key in keys])
        signatures = (agent.token.rpartition(".")[2] for agent in self.agents)
        planted = [*self.world.planted, *stack.stand_ins["disco"].tokens, *signatures]
        spellings = {spelling for value in planted for spelling in _spellings(value.encode())}
        spellings.update(self._store.value(secret).decode() for secret in self._secrets)
        for place, text in places.items():
            yield from (f"{spelling} is in {place}" for spelling in spellings if spelling in text)

    def _overruns(self) -> Iterator[str]:
        allowed = self.stack.settings.config.server.call_seconds + _SECONDS_PAST_THE_CALL
        for each in self.invocations:
            if each.died:
                yield f"{each.function} timed out or died, with {each.died}"
            elif each.function == "front" and each.usage and each.usage.seconds > allowed:
                yield f"the front took {each.usage.seconds:.1f} s"
        for marker, sent in self.world.all_effects():
            last = max((event["deadline"] for event in self._attempts.get(marker, ())), default=sent)
            if sent > last + _SECONDS_IN_TRANSIT:
                yield f"{marker} was sent {sent - last:.1f} s after its deadline"

    def _crashes(self) -> Iterator[str]:
        # A job raises on purpose when it fails, so that Lambda counts it.
        for each in self.invocations:
            if each.usage and each.usage.raised and "job" not in each.event:
                yield f"{each.function} raised"
            reply = each.reply if each.function == "front" else None
            if reply and (reply["statusCode"] not in (200, 202, 503) or _CRASHED.search(reply["body"])):
                yield f"the front answered {reply}"
        # After a send, even a bug is reported as OUTCOME_UNKNOWN. Only the log tells it from an injected fault.
        for error in re.findall(r"failed[^:\"]*: (\w+) at ", self._printed):
            if error not in _INJECTED:
                yield f"a function logged {error}"


def _spellings(value: bytes) -> Iterator[str]:
    yield from (value.decode(), quote_plus(value), value.hex())
    for offset in range(3):
        yield base64.b64encode(bytes(offset) + value).decode()[4:-4]
