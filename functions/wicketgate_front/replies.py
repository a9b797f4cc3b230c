"""Holds a family's reply to what a family may say. The front records it, and relays it, under the door's own name."""

import logging
import re
from collections import defaultdict
from typing import Any, TypeGuard, cast

from wicketgate.call import Call, Failure, Link, Notes, Reply
from wicketgate.settings import Settings

logger = logging.getLogger(__name__)

_LONGEST_NOTE = 1000
# It becomes the outcome in the audit log, which has two words of its own.
_CODE = re.compile(r"(?!ok$|unfinished$)[\w.-]{1,64}", re.ASCII)


class Replies:
    def __init__(self, settings: Settings) -> None:
        # No segment starts with a dot, so that a browser cannot be led out of the console.
        self._console_link = re.compile(re.escape(f"{settings.origin}/console/") + r"([\w-][\w.-]*+/?)*+", re.ASCII)
        self._scopes: dict[str, list[str]] = defaultdict(list)
        for entry in settings.catalogue:
            self._scopes[entry["family"]] += [*entry["scopes"], *entry["family_scopes"]]

    def checked(self, family: str, call: Call, given: object, *, has_effect: bool) -> Reply:
        fields: dict[str, Any] = given if isinstance(given, dict) else {}
        reply = cast(Reply, {name: value for name, value in fields.items() if name not in ("link", "error")})
        reply["notes"] = _notes(fields.get("notes"), call)
        reply["targets"] = _elements(fields.get("targets"), str)
        if "error" in fields or not isinstance(fields.get("result"), str):
            reply["error"] = self._failure(family, fields.get("error")) or _unreadable(family, has_effect)
        if self._is_console_link(link := fields.get("link")):
            reply["link"] = link
        elif link:
            logger.error("%s offered a link that is not the console's (%s)", family, call.correlation_id)
        return reply

    def _failure(self, family: str, given: Any) -> Failure | None:
        if not _has_texts(given, "code", "message") or not _CODE.fullmatch(given["code"]):
            return None
        failure: Failure = {"code": given["code"], "message": given["message"]}
        # A client answers a challenge by asking its user for that scope.
        return failure | {"scope": given["scope"]} if given.get("scope") in self._scopes[family] else failure

    def _is_console_link(self, given: Any) -> TypeGuard[Link]:
        return _has_texts(given, "url", "message", "state") and bool(self._console_link.fullmatch(given["url"]))


def _notes(given: object, call: Call) -> Notes:
    fields = given if isinstance(given, dict) else {}
    notes = cast(
        Notes, {name: fields[name][:_LONGEST_NOTE] for name in ("reason", "approver") if _has_texts(fields, name)}
    )
    named = _elements(fields.get("rules"), int)
    if rules := [number for number in call.rules if number in named]:
        notes["rules"] = rules
    return notes


def _elements(given: object, kind: type) -> list[Any]:
    return [element for element in given if type(element) is kind] if isinstance(given, list) else []


def _has_texts(given: object, *names: str) -> bool:
    return isinstance(given, dict) and all(isinstance(given.get(name), str) for name in names)


def _unreadable(family: str, has_effect: bool) -> Failure:
    message = f"The {family} function gave an answer that cannot be read."
    if has_effect:
        advice = "The call may or may not have taken effect. Read the current state before you try again."
        return {"code": "OUTCOME_UNKNOWN", "message": f"{message} {advice}"}
    return {"code": "INTERNAL_ERROR", "message": f"{message} Tell the operator."}
