"""The sealer and the verifier under tampering and bad timing, in memory."""

import contextlib
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.audit_log import ENTRY, START, Log
from tests.audit.tampering import KINDS, Chain
from wicketgate.audit import records
from wicketgate.audit.listing import Filters, Listing
from wicketgate.audit.store import hint_key, seal_key
from wicketgate.audit.verifier import Verifier
from wicketgate.audit.writer import AuditUnavailable
from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError
from wicketgate_audit.reader import Reader
from wicketgate_sealer.app import DamagedChains, build
from wicketgate_sealer.sealer import CannotSeal, Sealer

FIRST, SECOND = "2027-03-01T10", "2027-03-01T11"


def chain_of(log, hour, which=0):
    return Chain(log.clients, log.store, log.store.chains(hour)[which])


def messages(report):
    return " ".join(finding.message for finding in report.findings)


def events(log, hour, **filters):
    return Listing(Verifier(log.store, log.store.public_key, log.now), Filters(**filters)).of_hour(hour)


@settings(max_examples=80)
@given(st.sampled_from(KINDS), st.sampled_from([FIRST, SECOND]), st.integers(0, 4), st.booleans(), st.integers(0, 90))
def test_any_tampering_with_sealed_records_is_found_however_long_sealing_goes_on(kind, hour, index, rehash, minutes):
    log = Log().live(90)
    chain = chain_of(log, hour, index % 2)
    chain.tamper(kind, index, rehash)
    log.live(minutes, writers=1)

    findings = log.verify().findings

    assert {finding.chain for finding in findings} == {chain.id}
    if kind != "unlist":
        assert findings[0].seq <= index + 2


STEPS = st.lists(
    st.tuples(
        st.sampled_from(["write", "slow write", "write that lands later", "seal", "small seal", "doubled seal"]),
        st.integers(0, 2),
        st.sampled_from([0, 1, 299, 599, 601, 1199, 1201, 3599.9995, 3600, 11_000, 100_000]),
    ),
    max_size=14,
)


def once_before_a_write(log, action):
    def run():
        log.aws.before_write = lambda: None
        action()

    log.aws.before_write = run


@settings(max_examples=120)
@given(STEPS)
def test_an_untouched_log_never_fails_and_seals_every_acknowledged_record(steps):
    log = Log()
    writers, acknowledged, in_flight = [log.writer() for _ in range(3)], set(), []

    def sleep(seconds):
        log.now += seconds
        log.seal()

    def time_out(**request):
        in_flight.append(request)
        raise TimeoutError

    for number, (step, who, seconds) in enumerate(steps):
        if step == "write that lands later":
            log.aws.put_item = log.aws.transact_write_items = time_out
        elif step == "slow write":
            once_before_a_write(log, lambda seconds=seconds: sleep(seconds))
        elif step == "doubled seal":
            once_before_a_write(log, log.seal)
        if "write" in step:
            with contextlib.suppress(AuditUnavailable):
                writers[who].write(ENTRY | {"call": str(number)})
                acknowledged.add(str(number))
            vars(log.aws).pop("put_item", None)
            vars(log.aws).pop("transact_write_items", None)
        else:
            assert not log.seal(**({"step_bytes": 1} if step == "small seal" else {}))["damaged"]
            assert log.verify().findings == []
            while in_flight:
                request = in_flight.pop()
                (log.aws.put_item if "Item" in request else log.aws.transact_write_items)(**request)
        log.now += seconds
    log.seal()

    assert log.verify().findings == []
    verifier = Verifier(log.store, log.store.public_key, log.now)
    listed = [event for hour in verifier.hours_within() for event in Listing(verifier, Filters()).of_hour(hour)]
    assert acknowledged <= {event["correlationId"] for event in listed if event["integrity"] == "sealed"}


def test_a_record_in_a_closed_hour_is_reported_as_late_and_never_sealed():
    log = Log().live(90)
    now, log.now = log.now, START
    log.writer().write(ENTRY | {"actor": "cognito:late"})
    log.now = now
    log.live(10)

    report = log.verify()

    assert (report.valid, report.late) == (True, 1)
    assert [event["integrity"] for event in events(log, FIRST, actor="cognito:late")] == ["late"]


def test_a_young_log_needs_no_seal_but_an_older_one_does_and_the_first_seal_covers_it():
    log = Log()
    log.writer().write(ENTRY)
    assert (log.verify().valid, log.verify().unsealed) == (True, 1)

    log.now += 5 * 86_400
    assert "no valid seal" in messages(log.verify())

    assert log.seal()["made"] == 6
    assert (log.verify().valid, log.verify().sealed) == (True, 1)


def test_a_last_seal_that_is_too_old_fails_until_the_sealer_catches_up():
    log = Log().live(10)
    log.now += 31 * 60
    assert "reaches only to" in messages(log.verify())

    log.seal()
    assert log.verify().valid


def test_a_step_reads_a_bounded_amount():
    log = Log().live(5)
    writer = log.writer()
    for _ in range(9):
        writer.write(ENTRY)

    assert log.seal(step_bytes=1)["made"] == 9
    assert log.verify().sealed == 11


def test_a_damaged_chain_fails_the_run_but_the_others_are_sealed_and_a_cover_up_does_not_help():
    log = Log().live(5)
    writer = log.writer()
    for _ in range(3):
        writer.write(ENTRY)
    victim = next(chain for which in range(3) if len((chain := chain_of(log, FIRST, which)).original) == 3)
    victim.tamper("edit", 1, rehash=False)
    log.writer().write(ENTRY)

    with pytest.raises(DamagedChains, match=victim.id):
        build(log.settings, log.clients)({"job": "seal"}, None)
    victim.replace(victim.original[:1])
    log.live(100, writers=0)

    report = log.verify()
    assert report.sealed == 4
    assert f"Record 2 of chain {victim.id} was found damaged by the sealer" in messages(report)


@pytest.mark.parametrize("number", range(1, 20))
def test_any_removed_seal_is_found(number):
    log = Log().live(95, writers=1)
    log.aws.delete_object(Key=seal_key(number))

    assert f"Seal {number} " in messages(log.verify())


def edited(stored):
    document = json.loads(stored)
    return json.dumps(document | {"body": document["body"].replace('"records":', '"records":1')}).encode()


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (lambda log: edited(log.aws.objects[seal_key(3)]), "was changed"),
        (lambda log: Log().live(15).aws.objects[seal_key(3)], "not signed with this key"),
        (lambda log: log.aws.objects[seal_key(2)], "replaced by another seal"),
        (lambda log: b"\xff[", "is not a seal"),
    ],
)
def test_a_forged_seal_is_found_and_the_sealer_will_not_build_on_it(forge, cause):
    log = Log().live(15)
    log.aws.objects[seal_key(3)] = forge(log)

    assert cause in messages(log.verify())
    with pytest.raises(CannotSeal, match=cause):
        log.seal()


def test_history_that_was_sealed_anew_differs_from_a_kept_seal_and_from_the_seals_that_followed():
    log = Log().live(15)
    kept = Verifier(log.store, log.store.public_key, log.now).newest
    log.live(5)
    del log.aws.objects[seal_key(3)]
    fourth = log.aws.objects.pop(seal_key(4))
    log.seal()
    verifier = Verifier(log.store, log.store.public_key, log.now)
    verifier.expect(kept.number, kept.hash, FIRST)
    assert "not the expected one" in messages(verifier.report)

    log.aws.objects[seal_key(4)] = fourth
    assert "Seal 4 does not follow seal 3" in messages(log.verify())


def test_missing_or_wrong_hints_change_no_verdict():
    log = Log().live(240)
    del log.aws.objects[hint_key(FIRST)]
    log.aws.objects[hint_key(SECOND)] = b"2"

    assert (log.verify().valid, log.verify().sealed) == (True, 96)


def test_one_hour_costs_the_same_reads_in_a_longer_log():
    log, costs = Log(), []
    for minutes in (240, 1200):
        log.live(minutes).aws.counts.clear()
        assert log.verify(f"{SECOND}:00:00.000Z", f"{SECOND}:30:00.000Z").sealed == 24
        costs.append(dict(log.aws.counts))

    assert costs[0] == costs[1]


def test_the_sealer_signs_no_checkpoint_for_an_open_hour():
    log = Log().live(70)

    with pytest.raises(CannotSeal, match="closed"):
        Sealer(log.settings, log.clients).checkpoint(SECOND)


def test_an_intent_is_unfinished_only_if_no_outcome_follows_even_in_the_next_hour():
    log = Log()
    log.now += 3599
    for call in ("killed", "slow", "quick"):
        log.writer().write({"kind": "intent", "action": "change", "actor": "a", "call": call})
    log.writer().write(ENTRY | {"call": "quick"})
    log.now += 2
    log.writer().write(ENTRY | {"call": "slow"})

    assert [event["correlationId"] for event in events(log, FIRST, outcome="unfinished")] == ["killed"]


def test_pages_cross_hours_without_gaps_and_each_says_what_it_verified():
    log = Log().live(180)
    reader, pages, cursor = Reader(log.store, lambda: log.now), [], None
    while not pages or cursor:
        pages.append(reader.page(Filters(), 7, cursor, Deadline.after(20)))
        cursor = pages[-1].get("nextCursor")

    listed = [event for page in reversed(pages) for event in page["events"]]
    assert len({event["id"] for event in listed}) == len(listed) == pages[0]["totalEvents"] == 72
    assert [event["timestamp"] for event in listed] == sorted(event["timestamp"] for event in listed)
    assert (pages[0]["verified"]["since"], pages[0]["verified"]["wholeLog"]) == ("2027-03-01T12:00:00.000Z", False)


def test_a_page_that_runs_out_of_time_claims_no_more_than_it_read():
    log = Log().live(120)
    reader = Reader(log.store, lambda: log.now)

    page = reader.page(Filters(), 5, None, Deadline.after(0))

    assert (page["events"], page["verified"]["sealed"], page["nextCursor"]) == ([], 0, "2027-03-01T12")
    with pytest.raises(ToolError, match="TOO_LARGE"):
        reader.page(Filters(), 5, page["nextCursor"], Deadline.after(0))


def verifier_of(log):
    return Verifier(log.store, log.store.public_key, log.now)


def forge(log, chain, place, **fields):
    record = {**ENTRY, "v": 1, "id": "aud_forged", "time": f"{chain[:13]}:05:00.000Z", "chain": chain, **fields}
    body = records.body_of({"prev": records.FIRST_PREVIOUS} | record)
    item = {"pk": records.chain_key(chain), "sk": records.sequence_key(place), "body": body}
    log.aws.put_item(Item={name: {"S": value} for name, value in (item | {"hash": records.hash_of(body)}).items()})


def list_chain(log, chain):
    log.aws.put_item(Item={"pk": {"S": records.hour_key(chain[:13])}, "sk": {"S": chain}})


@pytest.mark.parametrize("change", [{"covers_from": FIRST}, {"first_hour": SECOND, "kept_from": SECOND}, {"heads": {}}])
def test_whoever_gets_the_key_cannot_take_back_what_an_auditors_seal_covers(change):
    log = Log().live(90)
    kept = verifier_of(log).newest
    forged = replace(kept, number=kept.number + 1, previous=kept.hash, covers_from=kept.open_from)
    signed = replace(forged, **change).signed(lambda message: log.aws.sign(message)["Signature"])
    log.aws.put_object(seal_key(forged.number), signed.encode(), "*")

    verifier = verifier_of(log)
    verifier.expect(kept.number, kept.hash, verifier.first_hour)

    assert "does not follow" in messages(verifier.report)


def test_an_inserted_record_cannot_borrow_the_integrity_of_a_sealed_one():
    log = Log().live(90)
    chain = chain_of(log, FIRST)
    forge(log, chain.id, len(chain.original) + 1, seq=1, actor="forged")
    assert [event["integrity"] for event in events(log, FIRST, actor="forged")] == ["suspect"]


def test_a_forged_outcome_does_not_hide_an_unfinished_intent():
    log = Log()
    log.writer().write(ENTRY | {"kind": "intent", "call": "lost"})
    log.live(150)
    list_chain(log, f"{SECOND}#forged")
    forge(log, f"{SECOND}#forged", 1, seq=1, kind="outcome", call="lost", prev="bad")
    assert [event["correlationId"] for event in events(log, FIRST, outcome="unfinished")] == ["lost"]


def test_a_chain_that_is_listed_a_moment_before_its_first_record_is_no_damage():
    log = Log().live(10)
    list_chain(log, f"{FIRST}#new")
    log.seal()
    assert log.verify().valid
    forge(log, f"{FIRST}#new", 1, seq=1)
    log.seal()
    assert log.verify().valid and log.verify().unsealed == 0
