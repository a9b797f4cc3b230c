import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest
from werkzeug import Response

from tests.support.agent import Agent
from tests.support.clock import Clock
from tests.support.everything import default_config
from tests.support.ledger import LEDGER
from tests.support.ledger.tools import TOOLS, Ledger
from tests.support.probe.tools import echo
from wicketgate.errors import ToolError
from wicketgate.idempotency_store import KEPT_SECONDS
from wicketgate.pipeline import Family
from wicketgate.tools import tool
from wicketgate_cli.local.aws import aws_error
from wicketgate_cli.local.stack import LocalStack

CLOCK = Clock()
PAST_THE_HOLD = 30


class Killed(BaseException):
    """Nothing in the function catches it, so no clean-up runs."""


def raising(error):
    def action(call):
        raise error

    return action


class Scene:
    """A fresh ledger and key, and a view of what passes between the ledger function and AWS."""

    def __init__(self, stack, agent):
        self.stack, self.agent, self.key = stack, agent, str(uuid.uuid4())
        self.ledger = stack.aws.functions["ledger"].service = Ledger()
        self.operations, self.replies, self.faults = [], [], {}
        stack.aws.interceptor = self._intercept

    def _intercept(self, request, serve):
        if request.principal == "ledger":
            self.operations.append(request.operation)
            if fault := self.faults.pop(request.operation, None):
                return fault(serve)
        try:
            response = serve()
        except Killed:
            return Response("{}", headers={"X-Amz-Function-Error": "Unhandled"})
        if request.operation == "Invoke":
            self.replies.append(json.loads(response.data))
        return response

    def call(self, tool="ledger_add", **arguments):
        return self.agent.call(tool, **{"text": "a", "idempotencyKey": self.key} | arguments)

    def code(self, tool="ledger_add", **arguments):
        return self.agent.error(tool, **{"text": "a", "idempotencyKey": self.key} | arguments).partition(":")[0]

    def records(self):
        return self.stack.clients.aws("dynamodb").scan(TableName=self.stack.settings.resources["idempotency"])["Items"]

    @contextmanager
    def stalled(self, point, tool="ledger_add"):
        """A call that waits at a point of its tool until the block ends."""
        arrived, resume = threading.Event(), threading.Event()
        self.ledger.once[point] = lambda call: (arrived.set(), resume.wait(20))
        with ThreadPoolExecutor(1) as pool:
            pending = pool.submit(self.agent.result, tool, {"text": "a", "idempotencyKey": self.key})
            try:
                assert arrived.wait(20)
                yield pending
            finally:
                resume.set()


@contextmanager
def connected(config_text):
    def adjust(function, clients):
        if function == "ledger":
            CLOCK.install(function, clients)

    stack = LocalStack(default_config(config_text), extra_families=[LEDGER], adjust_clients=adjust)
    with stack, Agent(stack.url, stack.signer.token()) as agent:
        yield stack, agent


@pytest.fixture(scope="module")
def usual():
    with connected("") as pair:
        yield pair


@pytest.fixture(scope="module")
def impatient():
    with connected("server.call_seconds = 1.5") as pair:
        yield pair


@pytest.fixture
def scene(usual):
    return Scene(*usual)


@pytest.fixture
def hurried(impatient):
    return Scene(*impatient)


def denied(serve):
    return aws_error("AccessDeniedException", 400)


def reply_lost(serve):
    serve()
    return aws_error("InternalServerError", 500)


def test_changing_tools_and_no_others_list_the_key(scene):
    for listed in scene.agent.tools():
        assert ("idempotencyKey" in listed.input_schema["properties"]) != listed.annotations.read_only_hint


def test_declarations_that_could_not_keep_their_promise_are_refused():
    with pytest.raises(ValueError, match="ledger_add changes something"):
        Family(Ledger(), TOOLS)
    with pytest.raises(ValueError, match="read_only=False"):
        replace(echo, requires_key=True)
    with pytest.raises(TypeError, match="read_only"):
        tool("undecided", "Undecided", "entra:read")


@pytest.mark.parametrize("key", ["", "k" * 129, 7, None])
def test_a_malformed_or_missing_required_key_is_refused(scene, key):
    assert scene.code("ledger_write", idempotencyKey=key) == "INVALID_ARGUMENT"
    assert scene.ledger.pages == {}


def test_calls_without_a_key_each_run_and_make_no_aws_call(scene):
    scene.agent.call("ledger_add", text="a")
    scene.call(idempotencyKey=None)
    assert (scene.ledger.entries, scene.operations) == (["a", "a"], [])


def test_the_same_payload_in_any_order_gets_the_same_answer_targets_and_approver(scene):
    scene.ledger.once["before"] = lambda call: call.notes.update(approver="cognito:approver")
    first = scene.agent.call("ledger_add", text="a", padding=2, idempotencyKey=scene.key)
    assert scene.operations == ["PutItem", "UpdateItem", "UpdateItem"]
    again = scene.agent.call("ledger_add", idempotencyKey=scene.key, padding=2, text="a")
    assert first == {"number": 1, "padding": "éé", "replayed": False}
    assert again == first | {"replayed": True}
    assert (scene.ledger.entries, scene.operations[3:]) == (["a"], ["PutItem"])
    assert [reply["targets"] for reply in scene.replies] == [["book:main", "entry:1"]] * 2
    assert [reply["notes"]["approver"] for reply in scene.replies] == ["cognito:approver"] * 2


def test_another_payload_is_a_conflict(scene):
    scene.call()
    assert scene.code(text="b") == "IDEMPOTENCY_CONFLICT"
    assert scene.ledger.entries == ["a"]


def test_a_key_belongs_to_one_caller_one_tool_and_the_declared_scope(scene):
    scene.call()
    with Agent(scene.stack.url, scene.stack.signer.token("someone-else")) as other:
        assert other.call("ledger_add", text="b", idempotencyKey=scene.key)["number"] == 2
    assert scene.call("ledger_write", book="one") != scene.call("ledger_write", book="two")


def test_twenty_simultaneous_calls_cause_one_effect_and_all_get_its_answer(scene):
    together = threading.Barrier(20)

    def claim_together(serve):
        together.wait(15)
        return serve()

    intercept = scene.stack.aws.interceptor
    scene.stack.aws.interceptor = lambda request, serve: (
        claim_together(serve)
        if (request.principal, request.operation) == ("ledger", "PutItem")
        else intercept(request, serve)
    )
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda _: scene.call(), range(20)))
    assert scene.ledger.entries == ["a"]
    assert sorted((answer["number"], answer["replayed"]) for answer in answers) == [(1, False)] + [(1, True)] * 19


def test_a_waiting_duplicate_runs_when_the_first_call_frees_the_key(scene):
    polled = threading.Event()
    scene.faults["GetItem"] = lambda serve: (polled.set(), serve())[1]
    with ThreadPoolExecutor(1) as pool:
        duplicates = []

        def refuse_once_the_duplicate_waits(call):
            duplicates.append(pool.submit(scene.call))
            assert polled.wait(15)
            raise ToolError("PROVIDER_ERROR", "No.")

        scene.ledger.once["before"] = refuse_once_the_duplicate_waits
        assert scene.code() == "PROVIDER_ERROR"
        assert duplicates[0].result()["replayed"] is False


def test_a_waiting_duplicate_is_authorised_again_before_it_runs(scene):
    arrived, resume = threading.Event(), threading.Event()

    def stall_then_fail(call):
        arrived.set()
        resume.wait(20)
        raise ToolError("UNAVAILABLE", "Nothing was sent.")

    scene.ledger.once["before"] = stall_then_fail
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(scene.code)
        assert arrived.wait(20)
        scene.faults["GetItem"] = lambda serve: (scene.ledger.closed_books.add("main"), resume.set(), serve())[-1]
        assert (pool.submit(scene.code).result(), first.result()) == ("FORBIDDEN", "UNAVAILABLE")
    assert scene.ledger.entries == []


def test_a_timed_out_call_is_never_sent_twice_and_its_late_answer_is_kept(hurried):
    with hurried.stalled("after") as first:
        assert hurried.code() == "OUTCOME_UNKNOWN"
        assert first.result().content[0].text.startswith("OUTCOME_UNKNOWN")
    assert hurried.call()["replayed"] is True
    assert hurried.ledger.entries == ["a"]


def test_a_call_that_is_out_of_time_sends_nothing_and_its_duplicate_stops_waiting(hurried):
    with hurried.stalled("before") as first:
        assert hurried.code() == "IN_PROGRESS"
        assert first.result().is_error
    assert hurried.call() == {"number": 1, "padding": "", "replayed": False}


def test_a_table_that_hangs_does_not_cost_the_agent_its_result(hurried):
    resume = threading.Event()
    hurried.ledger.once["after"] = lambda call: setattr(hurried.stack.aws, "interceptor", hang)

    def hang(request, serve):
        if request.principal == "ledger":
            resume.wait(20)
        return serve()

    try:
        assert hurried.call()["number"] == 1
    finally:
        resume.set()


def test_a_replay_is_authorised_again(scene):
    scene.call()
    scene.ledger.closed_books.add("main")
    assert scene.code() == "FORBIDDEN"
    scene.ledger.closed_books.clear()
    assert scene.call()["replayed"] is True


@pytest.mark.parametrize(("error", "code"), [(ToolError("NOT_FOUND", "No."), "NOT_FOUND"), (OSError, "INTERNAL_ERROR")])
def test_a_failure_before_any_effect_frees_the_key(scene, error, code):
    scene.ledger.once["before"] = raising(error)
    assert scene.code() == code
    assert scene.call(text="b")["number"] == 1


@pytest.mark.parametrize(("error", "code"), [(ToolError("PARTIAL", "No."), "PARTIAL"), (OSError, "OUTCOME_UNKNOWN")])
def test_a_failure_after_sending_is_the_answer_from_then_on(scene, error, code):
    scene.ledger.once["after"] = raising(error)
    assert [scene.code(), scene.code()] == [code, code]
    assert scene.ledger.entries == ["a"]


def test_without_a_key_an_exception_after_sending_does_not_invite_a_retry(scene):
    scene.ledger.once["after"] = raising(OSError)
    assert scene.code(idempotencyKey=None) == "OUTCOME_UNKNOWN"


@pytest.mark.parametrize("other_sends", [0, 1])
def test_the_key_is_freed_only_if_every_send_is_taken_back(scene, other_sends):
    def refused_connection(call):
        for _ in range(other_sends):
            call.about_to_send()
        call.was_not_sent()
        raise ToolError("UNAVAILABLE", "The connection was refused.")

    scene.ledger.once["sending"] = refused_connection
    assert scene.code() == "UNAVAILABLE"
    assert scene.agent.result("ledger_add", {"text": "a", "idempotencyKey": scene.key}).is_error == bool(other_sends)


@pytest.mark.parametrize(("tool", "point"), [("ledger_write", "after"), ("ledger_add", "before")])
def test_a_crash_that_is_safe_to_repeat_is_run_again_but_only_with_its_payload(scene, tool, point):
    scene.ledger.once[point] = raising(Killed)
    assert scene.code(tool) == "OUTCOME_UNKNOWN"
    CLOCK.advance(PAST_THE_HOLD)
    assert scene.code(tool, text="b") == "IDEMPOTENCY_CONFLICT"
    scene.ledger.once[point] = raising(OSError)
    assert scene.code(tool) == "INTERNAL_ERROR"
    assert scene.code(tool, text="b") == "IDEMPOTENCY_CONFLICT"
    scene.call(tool)
    assert len(scene.ledger.entries) + len(scene.ledger.pages) == 1


def test_a_crash_after_sending_is_never_run_again(scene):
    scene.ledger.once["after"] = raising(Killed)
    assert scene.code() == "OUTCOME_UNKNOWN"
    CLOCK.advance(PAST_THE_HOLD)
    assert [scene.code(), scene.code(text="b")] == ["OUTCOME_UNKNOWN", "IDEMPOTENCY_CONFLICT"]
    assert scene.ledger.entries == ["a"]


def test_an_attempt_that_lost_its_claim_can_neither_send_nor_free_the_key(scene):
    with scene.stalled("before") as first:
        CLOCK.advance(PAST_THE_HOLD)
        scene.call()
    assert first.result().content[0].text.startswith("IN_PROGRESS")
    assert scene.call()["replayed"] is True
    assert scene.ledger.entries == ["a"]


def test_an_attempt_that_lost_its_claim_cannot_overwrite_the_answer(scene):
    with scene.stalled("after", "ledger_write") as first:
        CLOCK.advance(PAST_THE_HOLD)
        scene.ledger.once["after"] = lambda call: call.targets.append("attempt:second")
        scene.call("ledger_write")
    assert not first.result().is_error
    scene.call("ledger_write")
    assert scene.replies[-1]["targets"] == ["attempt:second"]


@pytest.mark.parametrize("operation", ["PutItem", "UpdateItem"])
def test_nothing_is_sent_unless_the_table_has_recorded_it(scene, operation):
    scene.faults[operation] = denied
    assert scene.code() == "UNAVAILABLE"
    assert scene.ledger.entries == []
    assert scene.call()["number"] == 1


def test_writes_whose_replies_are_lost_do_not_lock_an_attempt_out(scene):
    scene.faults = {"PutItem": reply_lost, "UpdateItem": reply_lost}
    assert scene.call() == {"number": 1, "padding": "", "replayed": False}
    assert "GetItem" not in scene.operations


def test_a_change_whose_result_cannot_be_stored_is_still_reported(scene):
    scene.ledger.once["after"] = lambda call: scene.faults.update(UpdateItem=denied)
    assert scene.call()["number"] == 1
    CLOCK.advance(PAST_THE_HOLD)
    assert scene.code() == "OUTCOME_UNKNOWN"


def test_a_result_that_is_not_to_be_stored_frees_the_key_if_nothing_was_sent(scene):
    scene.ledger.once["after"] = lambda call: call.do_not_store()
    page = scene.call("ledger_write")["page"]
    assert page not in json.dumps(scene.records())
    scene.call("ledger_write", text="b")


def test_a_sent_result_that_is_not_to_be_stored_leaves_a_receipt(scene):
    scene.ledger.once["after"] = lambda call: call.do_not_store()
    scene.call(padding=9)
    assert "é" * 9 not in str(scene.records())
    assert scene.code(padding=9) == "ALREADY_DONE"


def test_an_oversized_result_leaves_a_receipt_with_its_targets(scene):
    assert len(scene.call(padding=210_000)["padding"]) == 210_000
    assert scene.code(padding=210_000) == "ALREADY_DONE"
    assert (scene.ledger.entries, scene.replies[-1]["targets"]) == (["a"], ["book:main", "entry:1"])


def test_records_hold_no_argument_or_key_and_equal_payloads_look_different(scene):
    earlier = scene.records()
    scene.ledger.once["before"] = lambda call: call.notes.update(reason="hunter2")
    scene.call(text="hunter2")
    scene.call(text="hunter2", idempotencyKey=f"{scene.key}-2")
    one, two = (record for record in scene.records() if record not in earlier)
    assert "hunter2" not in str([one, two]) and scene.key not in str([one, two])
    assert one["payloadDigest"] != two["payloadDigest"]
    assert one["formatVersion"] == {"N": "1"}


def test_a_record_in_another_format_is_neither_replayed_nor_taken_over(scene):
    page = scene.call("ledger_write")["page"]
    (record,) = (record for record in scene.records() if record["pk"]["S"] == f"ledger#{page}")
    del record["answer"]
    table = scene.stack.settings.resources["idempotency"]
    scene.stack.clients.aws("dynamodb").put_item(TableName=table, Item=record | {"formatVersion": {"N": "2"}})
    CLOCK.advance(PAST_THE_HOLD)
    assert scene.code("ledger_write") == "UNAVAILABLE"


def test_the_key_is_not_among_the_arguments_that_a_tool_passes_on(scene):
    page = scene.call("ledger_write")["page"]
    assert scene.ledger.pages[page] == {"text": "a", "book": "main", "padding": 0, "shelf": "top"}


def test_a_key_is_new_again_once_its_record_has_expired_though_not_yet_deleted(scene):
    scene.call()
    CLOCK.advance(KEPT_SECONDS - 60)
    assert scene.call()["replayed"] is True
    CLOCK.advance(60)
    assert scene.call(text="b")["number"] == 2


def test_an_expired_claim_cannot_send(scene):
    scene.ledger.once["before"] = lambda call: CLOCK.advance(KEPT_SECONDS)
    assert scene.code() == "IN_PROGRESS"
    assert scene.ledger.entries == []
