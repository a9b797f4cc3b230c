"""What a call with an idempotency key does: run once, wait for the attempt that is running, or repeat its answer."""

import hmac
import json
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pydantic_core import to_json

from wicketgate.argument_values import revealed
from wicketgate.call import Call, Failure, Reply
from wicketgate.errors import ToolError, shorten, trace_without_values
from wicketgate.idempotency_store import Claim, ClaimLost, KeyStore, Record
from wicketgate.tools import KEY_ARGUMENT, longest_prefix_within

logger = logging.getLogger(__name__)

ANSWER_BYTES = 300_000
"""DynamoDB allows 400 KB for the whole item."""
# The front waits 1.5 s past the deadline, and a slow table must not cost the agent an answer that exists.
_SECONDS_TO_SETTLE = 0.75
_SECONDS_HELD_PAST_DEADLINE = 2
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 0.5

_RECEIPT: Failure = {
    "code": "ALREADY_DONE",
    "message": "An earlier call with this idempotencyKey succeeded, but its result was too large or too sensitive to "
    "keep. Nothing ran again. Read the current state if you need the details.",
}


def run_once(store: KeyStore, call: Call, scope: str, payload: object, run: Callable[[], Reply]) -> Reply:
    """For a call that has been authorised. `run` reports a failure in its reply, and does not raise."""
    key = call.arguments[KEY_ARGUMENT]
    call.attempt.key_digest = _digest(key, "key", call.caller.id, call.tool, scope)
    claim = Claim(store, call.attempt.key_digest, _digest(key, "payload", call.attempt.key_digest, payload))
    try:
        earlier = _take_or_await(claim, call)
    except ToolError:
        raise
    except Exception as error:
        raise _store_failed(call, error) from None
    if earlier is not None:
        return _replay(call, earlier)

    call.attempt.record_sending = partial(_record_sending, claim, call)
    reply = run()
    settling = threading.Thread(target=_settle, args=(claim, call, reply), daemon=True)
    settling.start()
    settling.join(call.deadline.remaining + _SECONDS_TO_SETTLE)
    return reply


def _digest(key: str, *parts: object) -> str:
    """Keyed, and the key is stored nowhere, so the table alone cannot confirm a guess at a secret argument."""
    return hmac.digest(key.encode(), json.dumps(parts, sort_keys=True, default=revealed).encode(), "sha256").hex()


def _take_or_await(claim: Claim, call: Call) -> str | None:
    """An earlier attempt's answer, or None once this attempt holds the key."""
    record: Record | None = None
    pause = _FIRST_PAUSE
    while True:
        if record is None or record.abandoned:
            record = claim.take(call.deadline.remaining + _SECONDS_HELD_PAST_DEADLINE)
            if record is None:
                return None
        if record.payload_digest != claim.payload_digest:
            raise ToolError(
                "IDEMPOTENCY_CONFLICT",
                "This idempotencyKey was used with other arguments, and nothing ran now. Send the same arguments to "
                "retry that call, or use a new key for a new change.",
            )
        if record.answer is not None:
            return record.answer
        out_of_time = call.deadline.remaining <= pause
        if record.sent and (out_of_time or not record.held):
            raise ToolError(
                "OUTCOME_UNKNOWN",
                "An earlier call with this idempotencyKey was sent and has left no answer, so it may or may not have "
                "taken effect. It was not sent again. Read the current state before you try with a new key.",
            )
        if out_of_time:
            raise _in_progress()
        call.attempt.waited_for_key = True
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
        record = claim.look()


def _record_sending(claim: Claim, call: Call) -> None:
    try:
        claim.mark_sent()
    except ClaimLost:
        raise _in_progress() from None
    except Exception as error:
        raise _store_failed(call, error) from None


def _settle(claim: Claim, call: Call, reply: Reply) -> None:
    """Stores the answer or frees the key. If that fails, the record stays as a crash would have left it."""
    try:
        if call.attempt.sends or ("result" in reply and call.attempt.store_result):
            claim.answer(_stored_form(call, reply))
        else:
            # It is gone already if the SDK repeated the request after a lost reply.
            with suppress(ClaimLost):
                claim.release()
    except Exception as error:
        logger.error("Settling a key failed (%s): %s", call.correlation_id, trace_without_values(error))


def _stored_form(call: Call, reply: Reply) -> str:
    # Of the notes, the reason is left out because it is an argument.
    for_audit: Reply = {"targets": longest_prefix_within(call.targets)}
    if "approver" in call.notes:
        for_audit["notes"] = {"approver": call.notes["approver"]}
    whole = to_json(reply | for_audit)
    if len(whole) <= ANSWER_BYTES and (call.attempt.store_result or "error" in reply):
        return whole.decode()
    failure = reply.get("error", _RECEIPT)
    brief: Failure = {"code": failure["code"], "message": shorten(failure["message"], 2000)}
    return to_json({"error": brief, **for_audit}).decode()


def _replay(call: Call, answer: str) -> Reply:
    reply: Reply = json.loads(answer)
    call.targets[:] = reply.pop("targets")
    call.notes.update(reply.pop("notes", {}))
    if "result" in reply and "replayed" in (result := json.loads(reply["result"])):
        reply["result"] = to_json(result | {"replayed": True}).decode()
    return reply | {"replayed": True}


def _in_progress() -> ToolError:
    return ToolError(
        "IN_PROGRESS", "Another call holds this idempotencyKey. Repeat this one with the same key to get its answer."
    )


def _store_failed(call: Call, error: Exception) -> ToolError:
    logger.error("The idempotency table failed (%s): %s", call.correlation_id, trace_without_values(error))
    return ToolError(
        "UNAVAILABLE", "The idempotencyKey could not be checked, so this attempt sent nothing. Repeat it, same key."
    )
