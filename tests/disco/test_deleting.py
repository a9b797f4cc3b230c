import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.operator import audit_records
from tests.disco.helpers import answer_with, config_with, entity, operations
from tests.support.agent import Agent
from wicketgate.errors import ToolError
from wicketgate_cli.local.stack import LocalStack
from wicketgate_disco.anchors import named_ids, require_anchor
from wicketgate_disco.operator.stand_in import matches

DELETE = "disco_delete_workloads"
P1 = {"providerId": {"eq": "p1"}}


@pytest.fixture(scope="module")
def stack():
    with LocalStack(config_with("max_deletes_per_call = 120\nmax_deletes_per_day = 200")) as running:
        yield running


@pytest.fixture
def agent(stack, request):
    """A caller of its own, with a whole day's deletes."""
    with Agent(stack.url, stack.signer.token(request.node.name[:200])) as connected:
        yield connected


def fill(idira, count):
    for number in range(count):
        idira.put("workloads", entity(f"wl-{number}", id=f"id{number}"))
    return idira.rows["workloads"]


VALUES = {"id": ["a", "b"], "providerId": ["p1", "p2"], "originId": ["wl-1", "wl-2"], "type": ["x", "y"]}
LEAVES = st.sampled_from(
    [{}, {"dataSourceType": {"eq": "EXTERNAL_API"}}]
    + [{key: {"contains" if key == "originId" else "eq": value}} for key in VALUES for value in VALUES[key]]
)
FILTERS = st.recursive(
    LEAVES,
    lambda inner: st.builds(
        lambda leaf, operators: leaf | operators,
        LEAVES,
        st.fixed_dictionaries(
            {}, optional={"not": inner} | dict.fromkeys(("and", "or"), st.lists(inner, min_size=1, max_size=3))
        ),
    ),
    max_leaves=8,
)
ROWS = [
    entity(
        f"{origin}/{identifier}{provider}{kind}",
        id=identifier,
        providerId=provider,
        type=kind,
        dataSourceType="EXTERNAL_API",
    )
    for origin in ("wl-1", "wl-2", "other")
    for identifier in ("a", "b", "other")
    for provider in ("p1", "p2", "other")
    for kind in ("x", "y")
]


def anchors_in(where):
    """Every condition on an anchoring field that is not under a `not`."""
    own = [{key: where[key]} for key in ("id", "providerId", "originId") if key in where]
    return own + [anchor for member in (*where.get("and", ()), *where.get("or", ())) for anchor in anchors_in(member)]


@settings(max_examples=400)
@given(FILTERS)
def test_an_accepted_filter_matches_no_row_outside_its_anchors(where):
    try:
        require_anchor(where)
    except ToolError:
        return
    for row in (row for row in ROWS if matches(row, where)):
        assert any(matches(row, anchor) for anchor in anchors_in(where))
        assert named_ids(where) is None or row["id"] in named_ids(where)


def test_whatever_the_filter_the_real_run_removes_what_the_dry_run_counted_and_no_more(stack, idira):
    @settings(max_examples=30)
    @given(FILTERS, st.integers(0, 10**9))
    def check(where, caller):
        rows = idira.rows["workloads"] = {}
        for row in ROWS:
            idira.put("workloads", row | {"id": row["originId"] if row != ROWS[0] else "a"})
        before = dict(rows)
        with Agent(stack.url, stack.signer.token(f"{caller}{len(idira.requests)}")) as agent:
            preview = agent.result(DELETE, {"filter": where, "dryRun": True})
            count = 0 if preview.is_error else preview.structured_content["matchCount"]
            assert agent.result(DELETE, {"filter": where, "expectedCount": count}).is_error == preview.is_error
        gone = [row for origin, row in before.items() if origin not in rows]
        assert len(gone) == count
        assert all(any(matches(row, anchor) for anchor in anchors_in(where)) for row in gone)

    check()


@pytest.mark.parametrize(
    "where",
    [
        {},
        {"or": [{}, P1]},
        P1 | {"and": [{}]},
        {"or": [P1, {"not": P1}]},
        {"not": {"id": {"eq": "none"}}},
        {"dataSourceType": {"eq": "EXTERNAL_API"}},
        {"providerType": {"eq": "AWS"}},
        {"originUpdatedAt": {"gt": "1970-01-02T00:00:00Z"}},
    ],
)
def test_a_filter_without_an_anchor_is_refused_before_any_request(agent, idira, where):
    for dry_run in (True, False):
        assert agent.error(DELETE, filter=where, dryRun=dry_run).startswith("UNANCHORED_FILTER")
    assert idira.requests == []


def test_origin_ids_are_exact_and_the_rows_are_on_record(stack, agent, idira):
    rows = fill(idira, 12)
    idira.largest_page = 2
    assert agent.call(DELETE, originIds=["wl-1", "wl-99"]) == {"dryRun": False, "totalDeleted": 1, "matchCount": 1}
    assert "wl-1" not in rows and {"wl-10", "wl-11"} <= rows.keys()
    assert audit_records(stack)[-1]["targets"] == ["inventory:id1"]
    assert "either filter or originIds" in agent.error(DELETE, originIds=["a"], filter=P1)


@pytest.mark.parametrize("tenant_spares_them", [True, False])
def test_scanned_rows_are_neither_counted_nor_deleted(agent, idira, tenant_spares_them):
    idira.delete_spares_scanned = tenant_spares_them
    rows = fill(idira, 3)
    rows["wl-0"]["dataSourceType"] = "AWS_SCANNER"
    preview = agent.call(DELETE, filter=P1, dryRun=True)
    assert (preview["matchCount"], len(preview["sample"]), len(rows)) == (2, 2, 3)
    assert agent.call(DELETE, filter=P1)["totalDeleted"] == 2
    assert list(rows) == ["wl-0"]


def test_a_row_that_arrives_after_the_count_is_spared(agent, idira):
    rows = fill(idira, 2)
    answer_with(idira, lambda: idira.put("workloads", entity("new")) and None, to=b"DeleteExternal")
    agent.call(DELETE, filter=P1)
    assert list(rows) == ["new"]


def test_more_than_25_rows_need_the_exact_count(agent, idira):
    rows = fill(idira, 26)
    for expected in (None, 25, 27):
        refusal = agent.error(DELETE, filter=P1, expectedCount=expected)
        assert refusal.startswith("COUNT_NOT_CONFIRMED: 26 rows") and "wl-0" in refusal
    assert len(rows) == 26
    assert agent.call(DELETE, filter=P1, expectedCount=26)["totalDeleted"] == 26
    fill(idira, 25)
    assert agent.call(DELETE, filter=P1)["totalDeleted"] == 25


def test_no_argument_lifts_the_ceilings_and_a_refusal_uses_none_of_them(agent, idira):
    rows = fill(idira, 121)
    assert agent.call(DELETE, filter=P1, dryRun=True)["wouldBeRefused"] == "DELETE_LIMIT"
    assert "allows 120 in one call" in agent.error(DELETE, filter=P1, expectedCount=121)
    del rows["wl-120"]
    assert agent.call(DELETE, filter=P1, expectedCount=120)["totalDeleted"] == 120
    fill(idira, 81)
    assert "80 of your 200 deletes left" in agent.error(DELETE, filter=P1, expectedCount=81)
    del rows["wl-80"]
    assert agent.call(DELETE, filter=P1, expectedCount=80)["totalDeleted"] == 80


def test_a_role_that_cannot_query_deletes_by_exact_id_only(agent, idira):
    idira.may_query = False
    rows = fill(idira, 30)
    by_id = [{"id": {"eq": f"id{number}"}} for number in range(30)]
    for arguments in ({"filter": P1}, {"originIds": ["wl-1"]}, {"filter": {"or": [by_id[0], P1]}}):
        assert "only a delete by exact id" in agent.error(DELETE, **arguments)
    assert "Machines Admin" in agent.error(DELETE, filter=by_id[0], dryRun=True)
    assert agent.error(DELETE, filter={"or": by_id}).startswith("COUNT_NOT_CONFIRMED")
    assert agent.call(DELETE, filter={"or": by_id[:2]}) == {"dryRun": False, "totalDeleted": 2}
    assert len(rows) == 28


def test_a_delete_of_unknown_outcome_is_never_sent_again(agent, idira):
    fill(idira, 1)
    answer_with(idira, ("", 504), to=b"DeleteExternal")
    for _ in range(2):
        assert agent.error(DELETE, filter=P1, idempotencyKey="key").startswith("OUTCOME_UNKNOWN")
    assert len(operations(idira, "Delete")) == 1


@pytest.mark.parametrize("status", [401, 429])
def test_a_delete_that_surely_did_not_run_is_repeated(agent, idira, status):
    fill(idira, 1)
    answer_with(idira, ("", status), to=b"DeleteExternal")
    assert agent.call(DELETE, filter=P1)["totalDeleted"] == 1


def test_a_delete_that_stops_half_way_says_how_far_it_got(agent, idira):
    fill(idira, 110)
    answer_with(idira, None, ("", 403), to=b"DeleteExternal")
    error = agent.error(DELETE, filter=P1, expectedCount=110)
    assert error.startswith("PARTIAL_FAILURE") and "100 of 110" in error and "Contributor" in error


@pytest.mark.parametrize(
    "reply",
    [
        {"data": {"deleteExternalWorkloads": {"totalDeleted": 1}}, "errors": [{"errorType": "Unauthorized"}]},
        {"data": None, "errors": [{"errorType": "Unauthorized", "path": ["deleteExternalWorkloads", "totalDeleted"]}]},
        {"data": {"deleteExternalWorkloads": {"totalDeleted": 5000}}},
    ],
)
def test_an_odd_reply_to_a_delete_is_no_success_and_no_reason_to_repeat_it(agent, idira, reply):
    fill(idira, 1)
    answer_with(idira, reply, to=b"DeleteExternal")
    assert agent.error(DELETE, filter=P1).startswith("OUTCOME_UNKNOWN")
    assert len(operations(idira, "Delete")) == 1
