"""What the agent sees of a reply."""

import re
from http.client import responses as standard_reasons

from wicketgate.errors import ToolError, shorten
from wicketgate.outbound import Response
from wicketgate.tools import longest_prefix_within
from wicketgate_vault.arguments import Proxy
from wicketgate_vault.output import MOST_SHOWN_BYTES, start_within
from wicketgate_vault.proxy.bodies import read_body
from wicketgate_vault.proxy.masking import Masker
from wicketgate_vault.proxy.placing import Placed
from wicketgate_vault.proxy.selecting import parse_json, select
from wicketgate_vault.proxy.withholding import reports_failure, why_withheld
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
    status = response.status
    if 300 <= status < 400 and status != 304:
        raise _redirect_refused(response, placed, masker)
    body = read_body(response, masker.scrubber)
    if why := why_withheld(response, body, placed):
        return {
            "status": status,
            "statusText": standard_reasons.get(status, ""),
            "headers": {},
            "body": "",
            "notice": why,
        }
    if status < 300 and _is_slice_of_bytes(response):
        raise ToolError("UPSTREAM_ERROR", "The host answered with part of a document, which cannot be scrubbed.")

    text = masker.mask(body.text, is_error=reports_failure(response, body))
    is_plain = response.headers.get("content-encoding", "identity").lower() == "identity"
    was_left_out = arguments.method == "HEAD" or status == 304 or response.cut or body.notice is not None
    seen_whole = is_plain and not was_left_out and not body.held_a_value and text == body.text
    headers = _headers(response, masker, describe_body=seen_whole)
    kept_headers = dict(longest_prefix_within(headers.items(), _HEADER_BYTES))
    selected, about_selection = select(text, arguments.select) if text and arguments.select else (text, None)

    result: Proxied = {
        "status": status,
        "statusText": standard_reasons.get(status, ""),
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


def _redirect_refused(response: Response, placed: Placed, masker: Masker) -> ToolError:
    may_quote = placed.is_in_url or placed.is_in_agents_form
    location = None if may_quote else _headers(response, masker, describe_body=False).get("location")
    place = shorten(location, 500) if location else "a place that is not shown"
    return ToolError(
        "REDIRECT_REFUSED", f"The host answered {response.status}, a redirect to {place}. It was not followed."
    )


def _is_slice_of_bytes(response: Response) -> bool:
    """Slices could each hold a piece of a value. A page of rows, for which some APIs also answer 206, is whole."""
    if content_range := response.headers.get("content-range"):
        return bool(_BYTE_RANGE.match(content_range))
    return response.status == 206 and parse_json(response.body) is None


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
