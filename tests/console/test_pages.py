"""What the pages say of a request, before and after it is decided."""

import html
import json
import re
import time

import pytest
import requests

from harness.approver import Visit, decide
from tests.console.asking import (
    ENTRY,
    SECRET,
    ask,
    ask_by_rule,
    case_of,
    decision_of,
    inbox_of,
    new_approver,
    new_name,
    pool_with,
    suspensions_of,
    token_of,
)
from tests.support.templates import complete_template, text
from wicketgate.approvals.requests import Row
from wicketgate.settings import CONSOLE_CLIENT
from wicketgate.suspensions import subject_key
from wicketgate_cli.local.aws import aws_error
from wicketgate_console.deciding import LONGEST_REASON
from wicketgate_console.flow import FLOW_SECONDS
from wicketgate_console.inbox import MOST_DECIDED, MOST_WAITING
from wicketgate_console.markup import lines, tag

VOID = "Nothing can come of this request"


def test_a_result_is_shown_only_to_its_browser_and_not_for_ever(stack):
    visit = Visit(ask(stack))
    result = visit.send(visit.form()).url
    assert result.endswith("/result") and SECRET.name in visit.http.get(result).text
    assert SECRET.name not in requests.get(result).text
    stack.clock.advance(FLOW_SECONDS + 1)
    assert SECRET.name not in visit.http.get(result).text


@pytest.mark.parametrize(
    ("fields", "first", "second", "same_person"),
    [({}, {}, {"approve": False}, True), ({}, {}, {}, False), (ENTRY, {"value": "a"}, {"value": "b"}, True)],
)
def test_a_second_decision_that_differs_is_told_that_it_did_not_count(stack, fields, first, second, same_person):
    link = ask(stack, **fields)
    late = Visit(link, "dev" if same_person else new_approver(stack))
    decide(stack, link, **first)
    answer = late.send(late.form(**second))
    assert answer.status_code == 409 and "too late" in answer.text


def test_a_request_made_under_another_config_cannot_be_decided_and_is_not_listed(stack):
    old, current = (ask(stack, config=digest) for digest in ("other", stack.settings.config.digest))
    listed = Visit(inbox_of(stack)).page.text
    assert VOID in Visit(old).page.text and token_of(old) not in listed
    assert VOID not in Visit(current).page.text and token_of(current) in listed


def test_nothing_comes_of_a_request_whose_caller_is_or_has_been_suspended(stack):
    caller = new_name()
    link = ask(stack, requester=f"cognito:{caller}")
    visit = Visit(link)
    for change in (suspensions_of(stack).suspend, suspensions_of(stack).resume):
        change(subject_key(caller), stack.clock())
        assert VOID in visit.send(visit.form()).text and case_of(stack, link).state == "pending"
    assert VOID not in Visit(ask(stack, requester=f"cognito:{caller}")).page.text


def test_a_barred_requester_is_told_why_and_can_only_refuse(stack):
    link = ask_by_rule(stack, requester="cognito:dev", bars_requester=True)
    visit = Visit(link)
    assert "someone else must approve" in visit.page.text and 'value="approve"' not in visit.page.text
    assert (visit.send(visit.form()).status_code, case_of(stack, link).state) == (403, "pending")
    decide(stack, link, approve=False)
    assert case_of(stack, link).state == "denied"


def test_a_reason_is_bounded_and_reaches_the_agent(stack, agent):
    secret = agent.call("vault_generate_and_store_secret", name=new_name())
    link = agent.call("vault_delete_secret", secretId=secret["id"])["url"]
    visit = Visit(link)
    assert visit.send(visit.form(False, reason="x" * (LONGEST_REASON + 1))).status_code == 400
    decide(stack, link, False, reason=" Billing\nneeds it. ")
    assert "Billing needs it." in agent.error("vault_delete_secret", secretId=secret["id"])


def test_an_approval_keeps_no_reason(stack):
    decide(stack, link := ask(stack), reason="Typed before a change of mind.")
    assert decision_of(stack, link).reason == ""


def test_an_address_comes_from_the_token_or_the_pool_and_the_id_is_always_shown(stack):
    def asked_by(**fields):
        shown = re.search("Asked by</dt><dd>(.*?)</dd>", Visit(ask(stack, **fields)).page.text)[1]
        return re.sub("<.*?>", "", shown)

    with pool_with(stack, {"a": "a@example.com", "b": "b@example.com"}):
        assert asked_by(requester="own:a") == "own:a"
        assert asked_by(requester="own:a", requester_address="c@example.com") == "c@example.com own:a"
        assert asked_by(requester="cognito:gone") == "cognito:gone"
        assert asked_by(requester="cognito:a") == "a@example.com cognito:a"
        stack.aws.interceptor = lambda sent, serve: aws_error("Down", 500) if sent.service == "cognito-idp" else serve()
        assert asked_by(requester="cognito:b") == "cognito:b"


def test_the_deployed_console_can_sign_out_and_look_up_one_user_at_a_time():
    template = complete_template()
    client = template.resource(CONSOLE_CLIENT)["Properties"]
    on_the_pool = {action for action, _ in template.permissions("console") if action.startswith("cognito")}
    assert list(map(text, client["LogoutURLs"])) == list(map(text, client["CallbackURLs"]))
    assert on_the_pool == {"cognito-idp:AdminGetUser"}


def test_the_inbox_pages_through_what_this_person_may_decide_oldest_first(stack):
    group = new_name()
    stack.issuer.id_token_claims = {"cognito:groups": [group]}

    def asked(**fields):
        return ask(stack, **{"requester": f"cognito:{new_name()}", "approver_groups": (group,)} | fields)

    waiting = [token_of(asked()) for _ in range(MOST_WAITING + 2)]
    asked(approver_groups=(group, "another"))
    asked(requester="cognito:dev", bars_requester=True)
    asked(expires=stack.clock() - 1)
    for _ in range(MOST_DECIDED + 1):
        decide(stack, asked(), approve=False)
    visit = Visit(inbox_of(stack))
    newer = html.unescape(re.search(r'href="/console/(\?after=.*?)"', visit.page.text)[1])
    pages = [visit.page.text, visit.http.get(inbox_of(stack) + newer).text]

    listed = [re.findall('href="/console/requests/(.*?)"', page) for page in pages]
    assert listed == [waiting[:MOST_WAITING], waiting[MOST_WAITING:]]
    assert pages[0].count(">Refused<") == MOST_DECIDED and f"{len(waiting)} requests wait" in pages[0]
    stack.issuer.id_token_claims = {}
    assert SECRET.name not in Visit(inbox_of(stack), "bystander").page.text


def test_the_inbox_takes_a_new_sign_in_after_a_quarter_of_an_hour(stack):
    visit = Visit(inbox_of(stack))
    stack.clock.advance(901)
    assert "Stand-in sign-in" in visit.http.get(inbox_of(stack)).text


@pytest.mark.parametrize("piece", ["plain text ", '"\x7f', "\u200b", "<b>", "a\u0430'"])
def test_the_largest_request_makes_a_page_that_lambda_can_return_quickly(stack, piece):
    value = piece * (250_000 // len(json.dumps(piece, ensure_ascii=False)[1:-1].encode()))
    link = ask_by_rule(stack, [Row(label="body", texts=(value,), is_block=True)])
    began = time.process_time()
    page = Visit(link).page
    assert page.ok and len(page.content) < 4_000_000 and time.process_time() - began < 3 and "<b>" not in page.text


@pytest.mark.parametrize("emoji", ["\u2764\ufe0f", "1\ufe0f\u20e3", "\U0001f3f3\ufe0f\u200d\U0001f308", "a\n\tb"])
def test_emoji_and_lines_are_shown_as_they_are(emoji):
    assert lines(emoji) == emoji


@pytest.mark.parametrize(
    "words", ["a\ufe0f", "1\ufe0f", "a\u200db", "\u2764\ufe0f\ufe0f", "\U0001f3f4\U000e0067", "a\nb"]
)
def test_the_same_characters_are_marked_where_they_would_hide_something(words):
    assert "<mark>U+" in tag("code", words)


def test_the_inbox_is_reached_with_or_without_its_slash_and_shows_the_local_users_address(stack):
    routes = {route["RouteKey"] for route in complete_template().all("ApiGatewayV2::Route").values()}
    page = Visit(inbox_of(stack).removesuffix("/")).page.text
    assert "ANY /console" in routes and "<h1>Inbox" in page and "dev@example.com" in page

    console = stack.sites.pop("console")
    from_the_front = requests.get(f"{inbox_of(stack)}?after=1", allow_redirects=False)
    stack.sites["console"] = console
    assert from_the_front.headers["location"] == "/console?after=1"


def shown_as_an_argument(stack, value, **style):
    page = Visit(ask_by_rule(stack, [Row(label="to", texts=(value,), is_code=True, **style)])).page.text
    return re.search("<dt>to</dt>(.*?)</dd>", page, re.S)[1]


@pytest.mark.parametrize("around", ["", "Some ordinary words. " * 50])
@pytest.mark.parametrize(
    "word", ["p\u0430ypal", "\u0430\u0440\u0440.\u0441\u043e", "\uff50\uff41\uff59", "\u00e1pp.com"]
)
def test_a_look_alike_is_spelt_out_and_the_text_around_it_is_not_repeated(stack, word, around):
    shown = shown_as_an_argument(stack, f"{around}{word}")
    assert f">{word.encode('unicode_escape').decode()}<" in shown and shown.count("ordinary") < 60


@pytest.mark.parametrize(
    "text",
    [
        "Gr\u00fc\u00dfe, l\u2019\u00e9t\u00e9. ",
        "\u0414\u043e\u0431\u0440\u044b\u0439 ",
        "\u3053\u308c\u306fAPI\u3067\u3059\u3002",
    ],
)
def test_long_ordinary_text_is_not_spelt_out(stack, text):
    assert "spelling" not in shown_as_an_argument(stack, text * 20)


@pytest.mark.parametrize("is_block", [False, True])
def test_a_value_is_shown_from_left_to_right(stack, is_block):
    assert '<bdo dir="ltr">\u05d0 100 200</bdo>' in shown_as_an_argument(stack, "\u05d0 100 200", is_block=is_block)
