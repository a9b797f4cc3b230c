"""Hands a call to its family's function, and words what it means when no answer comes."""

from pydantic_core import to_json

from wicketgate.call import Call, Reply
from wicketgate.clients import Clients
from wicketgate.errors import ToolError
from wicketgate.invoking import Functions, NoAnswer
from wicketgate.settings import Settings
from wicketgate_front.replies import Replies

_LAMBDA_PAYLOAD_BYTES = 6_000_000
_SECONDS_FOR_THE_REPLY = 1.5


class Invoker:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self._settings = settings
        self._functions = Functions(clients)
        self._replies = Replies(settings)

    def invoke(self, family: str, call: Call, *, has_effect: bool) -> Reply:
        payload = to_json(call.to_event())
        if len(payload) > _LAMBDA_PAYLOAD_BYTES:
            raise ToolError("INVALID_ARGUMENT", "The arguments come to more than 6 MB. Send them in several calls.")
        try:
            seconds = call.deadline.remaining + _SECONDS_FOR_THE_REPLY
            reply = self._functions.invoke(self._settings.resources[family], payload, seconds)
        except NoAnswer as failure:
            if not failure.may_have_run:
                message = f"The {family} function is busy or out of reach, and nothing ran. Try again."
                raise ToolError("UNAVAILABLE", message) from None
            if not has_effect:
                raise ToolError("UNAVAILABLE", f"The {family} function gave no answer in time. Try again.") from None
            raise ToolError(
                "OUTCOME_UNKNOWN",
                f"The {family} function gave no answer, so the call may or may not have taken effect. Repeat it with "
                "the same idempotencyKey to find out; if it had none, read the current state before you try again.",
            ) from None
        return self._replies.checked(family, call, reply, has_effect=has_effect)
