"""Idempotency keys that were stored before the table was divided. tests/released holds real ones."""

import uuid

import pytest

from tests.support.agent import Agent
from tests.support.clock import Clock
from wicketgate.idempotency_store import KEPT_SECONDS
from wicketgate.settings import LAYER_VERSION
from wicketgate.tables import Table
from wicketgate_cli.local.stack import LocalStack

CLOCK = Clock()
CREATE = "calendar_create"
PAST_THE_HOLD = 30


@pytest.fixture(scope="module")
def stack():
    def adjust(function, clients):
        if function == "calendar":
            CLOCK.install(function, clients)

    with LocalStack(adjust_clients=adjust) as running:
        yield running


@pytest.fixture(scope="module")
def agent(stack):
    with Agent(stack.url, stack.signer.token()) as connected:
        yield connected


@pytest.fixture
def table(stack):
    deploy_anew(stack)
    return Table(stack.clients, stack.settings.resources["idempotency"])


def deploy_anew(stack):
    stack.aws.interceptor = None
    stack.settings.resources[LAYER_VERSION] = str(uuid.uuid4())
    stack.restart("calendar")


def booking():
    times = {"startUtc": "2031-01-06T10:00:00Z", "endUtc": "2031-01-06T11:00:00Z"}
    return {"calendarId": "team", "title": "Review", "idempotencyKey": str(uuid.uuid4()), **times}


def stored_unprefixed(table, agent, arguments):
    """Makes the call, and moves its item to where it would have been."""
    before = list(table.scan())
    agent.call(CREATE, **arguments)
    (item,) = (item for item in table.scan() if item not in before and item["sk"] == "key")
    table.delete(item["pk"], "key")
    item["pk"] = item["pk"].removeprefix("calendar#")
    table.put(item)
    return item


def operations_of_a_call(stack, agent):
    seen = []

    def watch(request, serve):
        if request.principal == "calendar":
            seen.append(request.operation)
        return serve()

    stack.aws.interceptor = watch
    agent.call(CREATE, **booking())
    return seen[: seen.index("PutItem")]


def test_an_abandoned_one_stays_bound_to_its_arguments_and_lets_them_run(table, agent):
    arguments = booking()
    item = stored_unprefixed(table, agent, arguments)
    del item["answer"]
    table.put(item)
    CLOCK.advance(PAST_THE_HOLD)
    # The calendar would notice the conflict too, but only once it runs.
    assert "other arguments, and nothing ran" in agent.error(CREATE, **arguments | {"title": "Other"})
    agent.call(CREATE, **arguments)
    assert "answer" in table.get(f"calendar#{item['pk']}", "key")
    assert table.get(item["pk"], "key") == item


def test_one_that_is_still_held_is_awaited(stack, table, agent):
    arguments = booking()
    item = stored_unprefixed(table, agent, arguments)
    table.put({name: value for name, value in item.items() if name != "answer"})

    def answer_after_the_first_look(request, serve):
        response = serve()
        if (request.principal, request.operation) == ("calendar", "GetItem"):
            table.put(item)
        return response

    stack.aws.interceptor = answer_after_the_first_look
    assert agent.call(CREATE, **arguments)["replayed"] is True
    assert table.get(f"calendar#{item['pk']}", "key") is None


def test_one_answers_until_it_expires_and_no_longer(table, agent):
    arguments = booking()
    claim = f"calendar#{stored_unprefixed(table, agent, arguments)['pk']}"
    CLOCK.advance(KEPT_SECONDS - 60)
    agent.call(CREATE, **arguments)
    assert table.get(claim, "key") is None
    CLOCK.advance(60)
    agent.call(CREATE, **arguments)
    assert table.get(claim, "key")


def test_calls_stop_looking_for_them_25_hours_after_a_deploy_and_start_again_with_the_next(stack, table, agent):
    assert operations_of_a_call(stack, agent) == ["UpdateItem", "GetItem"]
    CLOCK.advance(25 * 3600 - 60)
    assert operations_of_a_call(stack, agent) == ["GetItem"]
    CLOCK.advance(60)
    assert operations_of_a_call(stack, agent) == []
    stack.restart("calendar")
    assert operations_of_a_call(stack, agent) == ["UpdateItem"]
    deploy_anew(stack)
    assert operations_of_a_call(stack, agent) == ["UpdateItem", "GetItem"]
