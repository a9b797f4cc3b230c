"""A reply's bytes as scrubbed text."""

import codecs
import re
from dataclasses import dataclass
from email.message import Message

from wicketgate.outbound import Response
from wicketgate.scrubbing import Scrubber

_TEXTUAL_TYPE = re.compile(r"^text/|json|xml|yaml|javascript|x-www-form-urlencoded")
# Python also has codecs that are no charsets, such as rot-13 and unicode-escape.
_CHARSET = re.compile(r"utf-(8|16|32)|ascii|iso8859|iso2022|cp\d|euc|gb|big5|koi8|shift_jis|mac-|tis-")
_MEANT_AS_UTF_8 = re.compile(r"utf-?8.*|binary|none|")
_ASCII_SAMPLE = "[REDACTED:sec_0]"


@dataclass(frozen=True)
class Body:
    text: str
    notice: str | None = None
    held_a_value: bool = False


def read_body(response: Response, scrubber: Scrubber) -> Body:
    content_type = Message()
    content_type["content-type"] = response.headers.get("content-type", "application/octet-stream")
    charset = _declared_charset(content_type)
    if charset is None:
        return Body("", "The body is not shown, because its charset is not a known one.")
    # Bytes first: read in a charset that it was not written in, a value would be disguised and not destroyed.
    clean = scrubber.scrub(response.body, cut=response.cut)
    if not _extends_ascii(charset) and not response.body.startswith(clean):
        return Body("", "The body is not shown, because it holds the credential in a charset that cannot be masked.")
    text = decoded = clean.decode(charset, errors="replace")
    if charset != "utf-8":
        text = scrubber.scrub_text(text)
    has_undecodable_bytes = text.count("\ufffd") > clean.count("\ufffd".encode())
    if "\0" in text or (has_undecodable_bytes and not _TEXTUAL_TYPE.search(content_type.get_content_type())):
        return Body("", "The body is binary, and is not shown. Its type is in the headers.")
    held_a_value = not response.body.startswith(clean) or text != decoded
    if has_undecodable_bytes and not response.cut:
        return Body(
            text, f"The body is not valid {charset}. \ufffd stands for the bytes that do not fit.", held_a_value
        )
    return Body(text, None, held_a_value)


def _declared_charset(content_type: Message) -> str | None:
    """None for one that could disguise a value, as UTF-7 does."""
    try:
        name = content_type.get_content_charset("utf-8")
        charset = "utf-8" if _MEANT_AS_UTF_8.fullmatch(name) else codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
    return charset if _CHARSET.match(charset) else None


def _extends_ascii(charset: str) -> bool:
    return _ASCII_SAMPLE.encode().decode(charset, errors="replace") == _ASCII_SAMPLE
