"""What the agent sees of a reply."""

import re
from http.client import responses as standard_reasons

from pydantic_core import from_json, to_json

from wicketgate.errors import ToolError, shorten
from wicketgate.outbound import Response
from wicketgate.tools import longest_prefix_within
from wicketgate_vault.arguments import Proxy
from wicketgate_vault.output import MOST_SHOWN_BYTES, start_within
from wicketgate_vault.proxy.bodies import read_body
from wicketgate_vault.proxy.masking import Masker
from wicketgate_vault.proxy.placing import Placed
from wicketgate_vault.proxy.selecting import select
from wicketgate_vault.results import Proxied

READ_BYTES = 1_048_576
_HEADER_BYTES = 8_000

_USUAL_HEADER = re.compile(
    r"content-(type|language|length|range)|etag|last-modified|link|location|allow|retry-after|deprecation|sunset"
    r"|(x-)?rate-?limit(-(limit|remaining|reset|used|resource|policy)(-requests|-tokens)?)?"
    r"|x-(total|total-count|total-pages|page|per-page|next-page|prev-page|next-cursor|ms-continuation)"
    r"|(x-|x-github-|x-amzn?-)?request-?id|x-(accepted-)?oauth-scopes"
)
# Computed from the body, so of an echo they describe the value.
_LENGTH_OR_DIGEST = re.compile(r"length|size|etag|digest|md5|checksum|hash|crc|sha\d")
_BYTE_RANGE = re.compile(r"\s*bytes", re.IGNORECASE)
_USER_AND_QUERY = re.compile(r"(?<=//)[^/?#]*(?=@)|(?<=[?#]).+", re.DOTALL)


def show(response: Response, placed: Placed, masker: Masker, arguments: Proxy) -> Proxied:
    status, succeeded = response.status, 200 <= response.status < 300
    withheld = None if succeeded else placed.why_errors_are_withheld
    if 300 <= status < 400 and status != 304:
        location = None if withheld else _headers(response, masker, describe_body=False).get("location")
        place = shorten(location, 500) if location else "a place that is not shown"
        raise ToolError("REDIRECT_REFUSED", f"The host answered {status}, a redirect to {place}. It was not followed.")
    if withheld:
        return _status_alone(status, withheld)
    if status in (401, 407):
        return _status_alone(status, "The host refused the credential. Its words are not shown, as they may quote it.")
    if succeeded and _is_slice_of_bytes(response):
        raise ToolError("UPSTREAM_ERROR", "The host answered with part of a document, which cannot be scrubbed.")

    body = read_body(response, masker.scrubber)
    text, reason = masker.mask(body.text), masker.mask_wire_text(response.reason)
    if not succeeded and any(map(masker.quotes_part_of_the_request, (text, reason))):
        return _status_alone(status, "The reply is not shown, because it quotes the request and may cut a credential.")
    is_plain = response.headers.get("content-encoding", "identity").lower() == "identity"
    was_left_out = arguments.method == "HEAD" or status == 304
    seen_whole = body.is_as_sent and text == body.text and is_plain and not was_left_out
    headers = _headers(response, masker, describe_body=seen_whole)
    kept_headers = dict(longest_prefix_within(headers.items(), _HEADER_BYTES))
    selected, about_selection = _selection(text, arguments.select) if text and arguments.select else (text, None)

    result: Proxied = {
        "status": status,
        "statusText": reason[:200],
        "headers": kept_headers,
        "body": start_within(selected, arguments.max_bytes),
    }
    cuts = [
        response.cut and f"Only the first {READ_BYTES:,} bytes of the reply were read. Ask the API for a smaller page.",
        len(result["body"]) < len(selected)
        and f"The body shows {len(result['body']):,} of {len(selected):,} characters. Use select, raise maxBytes "
        f"(to {MOST_SHOWN_BYTES} at most), or ask the API for a smaller page.",
        len(kept_headers) < len(headers) and "Some headers were too long to show.",
    ]
    if truncated := " ".join(cut for cut in cuts if cut):
        result["truncated"] = truncated
    if notice := " ".join(filter(None, (body.notice, about_selection))):
        result["notice"] = notice
    return result


def _status_alone(status: int, notice: str) -> Proxied:
    return {
        "status": status,
        "statusText": standard_reasons.get(status, ""),
        "headers": {},
        "body": "",
        "notice": notice,
    }


def _is_slice_of_bytes(response: Response) -> bool:
    """Slices could each hold a piece of a value. A page of rows, for which some APIs also answer 206, is whole."""
    if content_range := response.headers.get("content-range"):
        return bool(_BYTE_RANGE.match(content_range))
    return response.status == 206 and not isinstance(_parsed(response.body), dict | list)


def _headers(response: Response, masker: Masker, *, describe_body: bool) -> dict[str, str]:
    shown: dict[str, str] = {}
    for spelt, value in response.header_lines:
        name = spelt.lower()
        is_listed = _USUAL_HEADER.fullmatch(name) or name in masker.extra_headers
        describes_body = _LENGTH_OR_DIGEST.search(name) or (name == "content-range" and _BYTE_RANGE.match(value))
        if not is_listed or (describes_body and not describe_body):
            continue
        # In a link to the next page, a parameter called just `token` is the cursor.
        text = masker.mask_wire_text(value, also_readable=["token"] if name == "link" else ())
        if name == "location":
            text = _USER_AND_QUERY.sub("[REDACTED:QUERY]", text)
        shown[name] = f"{shown[name]}, {text}" if name in shown else text
    return shown


def _selection(text: str, paths: tuple[str, ...]) -> tuple[str, str | None]:
    """The request has been sent, so a selection that cannot be made gives the whole body and not an error."""
    document = _parsed(text.removeprefix("\ufeff"))
    if not isinstance(document, dict | list):
        return text, "select was not applied, because the body is not a whole JSON object or list."
    selected, missing = select(document, paths)
    if len(missing) == len(paths):
        return text, "select was not applied, because the body has none of its paths."
    notice = f"The body has nothing at: {', '.join(map(shorten, missing))}." if missing else None
    return to_json(selected).decode(), notice


def _parsed(text: str | bytes) -> object:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        return None
