"""The load benchmark in small, and that each of its checks notices what it is meant to."""

import time
from dataclasses import replace

import pytest

from benchmarks.load import after_load
from benchmarks.load.verdict import Verdict
from harness.operator import audit_records
from wicketgate.audit import records


@pytest.fixture(scope="module")
def verdict(tmp_path_factory):
    with after_load(tmp_path_factory.mktemp("load"), seed=1, calls=200, clients=5, rate=0.025, call_seconds=6) as after:
        yield after


def test_nothing_is_lost_repeated_leaked_or_late(verdict):
    assert {claim: found for claim, found in verdict.problems().items() if found} == {}

    kinds = {change.kind for change in verdict.changes if change.answers}
    assert kinds == {"event", "invitation", "effect", "secret", "lease", "row"}
    assert verdict.world.faults.counts.total() > 15


def test_each_check_notices_damage(verdict):
    world, stack = verdict.world, verdict.stack
    row = next(change for change in verdict.changes if change.kind == "row" and change.answers)
    del stack.stand_ins["disco"].rows["workloads"][row.marker]
    world.effects.append((world.effects[0][0], time.time() + 60))
    world.fleet.log.write(world.planted[0].encode().hex().encode())
    ran = next(each for each in verdict.invocations if each.event.get("tool") == "vault_http_proxy" and each.usage)
    verdict.invocations.append(replace(ran, usage=replace(ran.usage, raised=True)))
    happened = next(change for change in verdict.changes if change.kind == "event" and change.answers)
    verdict.agents[0].changes.append(replace(happened, answers=[], errors=["UNAVAILABLE: Nothing ran."]))
    for record in (
        each for each in audit_records(stack) if each["action"] in ("vault_http_proxy", "vault_status", "calendar_read")
    ):
        key = {"pk": {"S": records.chain_key(record["chain"])}, "sk": {"S": records.sequence_key(record["seq"])}}
        stack.clients.aws("dynamodb").delete_item(TableName=stack.settings.resources["audit_log"], Key=key)

    problems = Verdict(world, verdict.agents).problems()
    assert [claim for claim, found in problems.items() if not found] == []
    assert all(words in str(problems) for words in ("lacks an intent", "was answered without a record"))
