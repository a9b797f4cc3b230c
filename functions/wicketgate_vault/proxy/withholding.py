"""When a reply may quote a credential in a way that cannot be masked, so that the agent gets only its status."""

import re

from wicketgate.outbound import Response
from wicketgate.scrubbing import Scrubber
from wicketgate_vault.proxy.bodies import Body
from wicketgate_vault.proxy.placing import Placed
from wicketgate_vault.proxy.selecting import load_json

_FAILED_STATUS = "(?i:error|fail|failed|failure)"
_FAILURE_FLAG = re.compile(
    r'"errors?"\s*:\s*(?!null|false|0\b|\s|\[\s*\]|\{\s*\}|"")|"(ok|success)"\s*:\s*(false|0(?![.\d]))'
    rf'|"status"\s*:\s*"{_FAILED_STATUS}"|^event: ?error',
    re.MULTILINE,
)
_OPENS_AN_OBJECT = re.compile(r'\ufeff?\s*(\[\s*)?\{\s*"')
# Numbers are loaded as their text.
_NO_ERROR: tuple[object, ...] = (None, False, "", "0", [], {})


def why_withheld(response: Response, body: Body, placed: Placed) -> str | None:
    why = _danger(response, body, placed)
    if why and response.cut and response.status < 300:
        return "The reply is too large to read whole, and may hide an error that quotes the credential. Ask for less."
    return why


def _danger(response: Response, body: Body, placed: Placed) -> str | None:
    if placed.is_in_url and response.status >= 300:
        return "This credential travels in the URL, which hosts quote in errors, so only a 2xx reply is shown."
    if placed.is_in_agents_form and reports_failure(response, body):
        return (
            "A handle was sent in another form than its policy's, so errors are not shown: they may quote it. "
            "Use `credential` to see them. The operator sets its form with --template or --basic-user."
        )
    if response.status in (401, 407):
        return "The host refused the credential. Its words are not shown, as they may quote it."
    if _quotes_part_of_the_headers(response, body, placed) or _complains_of_a_bare_value(response, body, placed):
        return "The reply is not shown, because it quotes part of the request and may cut the credential short."
    return None


def reports_failure(response: Response, body: Body) -> bool:
    """GraphQL and some other APIs do so under the status 200. Of a reply that was cut, one cannot tell."""
    if response.status >= 300 or response.cut:
        return True
    try:
        document = load_json(body.text)
    except RecursionError:
        # The agent can cause this, by nesting something that the host echoes beside its error.
        return True
    except ValueError:
        # JSON that the host cut short, or a line or an event for each message.
        return any(map(_is_cut, (body.text, *_events(body.text)))) or bool(_FAILURE_FLAG.search(body.text))
    # Not in a list, whose rows may be jobs or payments.
    if isinstance(document, dict) and re.fullmatch(_FAILED_STATUS, str(document.get("status"))):
        return True
    # A batch has an answer for each of its requests.
    answers = [each for each in (document if isinstance(document, list) else [document]) if isinstance(each, dict)]
    return any(map(_is_flagged, answers))


def _events(stream: str) -> list[str]:
    """The data of each."""
    events = re.sub(r"\r\n?", "\n", stream.removeprefix("\ufeff")).split("\n\n")
    return ["\n".join(re.findall(r"(?m)^data:(.*)", event)) for event in events if "data:" in event]


def _is_cut(text: str) -> bool:
    """By its last brace, since a host may end what it has cut with a mark such as [truncated]."""
    return bool(_OPENS_AN_OBJECT.match(text)) and not text.rstrip("] \t\r\n").endswith("}")


def _is_flagged(answer: dict[str, object]) -> bool:
    return any(answer.get(name) not in _NO_ERROR for name in ("error", "errors")) or any(
        answer.get(name) in (False, "0") for name in ("ok", "success")
    )


def _quotes_part_of_the_headers(response: Response, body: Body, placed: Placed) -> bool:
    opened, closed = (body.text.lower().count(bookend) for bookend in placed.bookends)
    # With both bookends and no value, the middle may have been left out.
    return opened != closed or (opened > 0 and not _holds_every_value(response, placed))


def _complains_of_a_bare_value(response: Response, body: Body, placed: Placed) -> bool:
    """With no scheme before the value, nothing says where a quotation of it begins."""
    text = body.text.lower().replace("_", "-")
    is_named = any(name.replace("_", "-") in text for name, lead_in in placed.carriers.items() if not lead_in)
    return is_named and reports_failure(response, body) and not _holds_every_value(response, placed)


def _holds_every_value(response: Response, placed: Placed) -> bool:
    """Whole. That one part of a value has been masked says nothing of the rest."""
    return all(
        Scrubber([("", sent.encode())], with_parts=False).finds_any(response.body) for sent in placed.on_the_wire
    )
