import json
import time

import pytest

from tests.disco.helpers import answer_with, entity, operations
from tests.support.agent import Agent
from wicketgate.config import Config
from wicketgate.ids import timestamp
from wicketgate_cli.local.signer import Signer
from wicketgate_cli.local.stack import LocalStack
from wicketgate_disco import summary

QUERY = "disco_query_secrets"


def test_a_query_filters_sorts_selects_and_pages(agent, idira):
    for number in range(5):
        idira.put("secrets", entity(f"s{number}", type="key" if number else "other", id=f"id{number}"))
    asked = {"filter": {"not": {"or": [{"type": {"eq": "other"}}]}}, "sort": [{"field": "name", "order": "DESC"}]}
    first = agent.call(QUERY, **asked, fields=["originId"], limit=3)
    items = [{"originId": origin} for origin in ("s4", "s3", "s2")]
    assert first == {
        "totalCount": 4,
        "count": 3,
        "offset": 0,
        "limit": 3,
        "hasMore": True,
        "nextOffset": 3,
        "items": items,
    }
    assert operations(idira)[0]["variables"]["sort"] == [{"name": "DESC"}, {"id": "ASC"}]
    last = agent.call(QUERY, **asked, offset=3)
    assert (last["hasMore"], "nextOffset" in last, len(last["items"][0])) == (False, False, 22)


def test_an_agents_text_travels_only_as_a_variable(agent, idira):
    text = '") { id } mutation { x }'
    idira.put("secrets", entity("s", name=text))
    assert agent.call(QUERY, filter=json.dumps({"name": {"contains": text}}))["totalCount"] == 1
    assert text not in operations(idira)[0]["query"]


def test_an_empty_page_ends_the_paging(agent, idira):
    answer_with(idira, {"data": {"secrets": {"totalCount": 9, "items": []}}})
    assert agent.call(QUERY)["hasMore"] is False


def test_a_page_keeps_the_longest_run_that_fits_and_gets_past_a_huge_row(agent, idira):
    for number, size in enumerate([30_000] * 4 + [300_000]):
        idira.put("secrets", entity(f"s{number}", id=str(number), description="x" * size))
    page = agent.call(QUERY)
    assert (page["count"], page["truncated"], page["nextOffset"]) == (3, True, 3)
    huge = agent.call(QUERY, offset=4)
    assert (huge["items"][0]["id"], huge["omittedFields"], huge["hasMore"]) == ("4", ["description"], False)


def test_additional_data_is_parsed_once_or_left_alone(agent, idira):
    texts = ['{"a":1}', '"{}"', "{broken", "[1e999]", "[" * 190 + "]" * 190]
    answer_with(idira, {"data": {"secrets": {"totalCount": 4, "items": [{"additionalData": text} for text in texts]}}})
    assert [row["additionalData"] for row in agent.call(QUERY)["items"]] == [{"a": 1}, "{}", *texts[2:]]


def nested(depth):
    return {"not": nested(depth - 1)} if depth > 1 else {"id": {"eq": "a"}}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"filter": {"and": [{"or": [{"colour": {"eq": "a"}}]}]}}, "filter.and[0].or[0].colour: is not known"),
        ({"filter": {"name": None}}, "filter.name"),
        ({"filter": {"originId": {"eq": "a"}}}, "originId.eq: is not known"),
        ({"filter": {"id": {"eq": ""}}}, "at least 1 character"),
        ({"filter": {"or": []}}, "at least 1 item"),
        ({"filter": {"originUpdatedAt": {}}}, "needs lt or gt"),
        ({"filter": {"originUpdatedAt": {"lt": "2027-02-30T00:00:00Z"}}}, "that exists"),
        ({"filter": {"originUpdatedAt": {"lt": "2027-01-01T24:00:00Z"}}}, "with a zone"),
        ({"filter": {"originUpdatedAt": {"lt": "2027-01-01T10:00:00"}}}, "with a zone"),
        ({"filter": nested(11)}, "at most 10 levels"),
        ({"filter": {"or": [{}] * 1000}}, "1000 parts"),
        ({"filter": {"name": {"contains": "x" * 64_000}}}, "over 64,000 bytes"),
        ({"offset": 2**31}, "offset"),
        ({"sort": [{"field": "name"}, {"field": "name"}]}, "twice"),
        ({"fields": ["secretValue"]}, "fields[0]"),
    ],
)
def test_bad_arguments_never_reach_the_tenant(agent, idira, arguments, cause):
    error = agent.error(QUERY, **arguments)
    assert error.startswith("INVALID_ARGUMENT") and cause in error
    assert idira.requests == []


def test_the_deepest_filter_and_an_offset_with_seconds_are_accepted(agent, idira):
    idira.put("secrets", entity("s", originUpdatedAt="2027-01-01T00:00:00Z"))
    where = nested(10) | {"originUpdatedAt": {"lt": "2027-01-01T02:00:00.123456789+01:00:30"}}
    assert agent.call(QUERY, filter=where)["totalCount"] == 1


def test_the_summary_counts_every_page_and_finds_what_expires(agent, idira):
    idira.largest_page = 3
    for number, days in enumerate([-400, -1, 2, 29, 31, None, None]):
        expiry = {} if days is None else {"validityTo": timestamp(time.time() + days * 86_400)}
        idira.put("secrets", entity(f"s{number}", providerType="AWS" if number else "GCP", **expiry))
    idira.put("workloads", entity("w", dataSourceType="AWS_SCANNER"))
    result = agent.call("disco_summarize")
    assert result["partial"] is False
    assert result["kinds"]["secrets"]["byProviderType"] == {"AWS": 6, "GCP": 1}
    assert result["kinds"]["workloads"]["byDataSource"] == {"AWS_SCANNER": 1}
    assert result["kinds"]["ai_agents"]["total"] == 0
    expiry = result["secretExpiry"]
    listed = [[row["originId"] for row in expiry[group]["items"]] for group in ("expired", "expiring")]
    assert (listed, expiry["withoutExpiry"]) == ([["s1", "s0"], ["s2", "s3"]], 2)
    assert agent.call("disco_summarize", kinds=["secrets"], providerType="GCP")["kinds"]["secrets"]["total"] == 1


def test_the_summary_says_when_it_is_partial(agent, idira):
    idira.largest_page = 1
    for number in range(summary.MOST_PAGES + 1):
        idira.put("workloads", entity(f"w{number}"))
    bounded = agent.call("disco_summarize", kinds=["workloads"])
    assert bounded["partial"] and bounded["kinds"]["workloads"]["counted"] == summary.MOST_PAGES
    answer_with(idira, None, ("", 403))
    assert "Machines Admin" in agent.call("disco_summarize", kinds=["workloads"])["partialBecause"]


def test_a_token_shaped_like_idira_identitys_reaches_only_the_granted_tools():
    issuer, signer = "https://abc1234.id.example.com/wicketgate/", Signer("", "", [], [])
    declared = {
        "url": issuer,
        "audiences": ["wicketgate"],
        "subject_claim": "unique_name",
        "jwks": json.dumps(signer.jwks),
    }
    grant = {"issuer": "idira", "subject": "ana@example.com", "scopes": ["disco:read"]}
    config = {"issuers": {"idira": declared}, "grants": [grant], "disco": {"subdomain": "a", "identity_url": issuer}}
    now = int(time.time())
    claims = {"iss": issuer, "aud": "wicketgate", "sub": "uuid", "unique_name": "ana@example.com", "iat": now}
    token = signer.sign(claims | {"exp": now + 60, "auth_time": now, "scope": "openid disco:read disco:delete"})
    with LocalStack(Config.parse(config)) as stack, Agent(stack.url, token) as agent:
        stack.stand_ins["disco"].put("aiAgents", entity("bot"))
        assert agent.call("disco_query_ai_agents")["items"][0]["originId"] == "bot"
        assert agent.error("disco_delete_ai_agents", originIds=["bot"]).startswith("FORBIDDEN")
        assert not any(token in str(seen) for seen in stack.stand_ins["disco"].requests)
