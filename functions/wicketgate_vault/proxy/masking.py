"""Everything that is taken out of a reply's text: the values, whatever stands in their place, and new credentials."""

import re
from collections.abc import Collection, Iterator, Sequence

from wicketgate.scrubbing import Scrubber
from wicketgate_vault.policy import Policy
from wicketgate_vault.proxy.issued import Span, issued_spans, masked
from wicketgate_vault.proxy.placing import Placed

_QUOTE = r"(?:\\*+[\"']|&#?\w{2,6};)"
# What lies between a header's name and its value: as JSON and Python write it, or as Node, Go and plain HTTP do.
_SEPARATOR = rf"(?:{_QUOTE}\s?(?::|=>|=&gt;)\s?\[?b?{_QUOTE}|\s?[:=] *+(?:\[(?!REDACTED))?+{_QUOTE}?+)"
_WORD = re.compile(r"(?:\\[^\"]|[^\s\"\\])++")
# A value that the scrubber found whole keeps its own mask, which names the secret.
_FOUND_WHOLE = re.compile(r"\[REDACTED:\w+\](?![^\s\"'\\\]&<>,;)}])")
_PROSE_OR_CODE = re.compile(
    r"(?:[A-Za-z][a-z]{0,14}|\$[A-Z_]+|\$?\{+[\w.]+\}+|<[\w-]+>|%s)[`')]?[.,;:!?]?(?![^\s\"\\])"
)
# Anything shorter would turn up in ordinary text.
_SHORTEST_LEAD_IN = 4


class Masker:
    """A host that cuts an echo short leaves a fragment, which the scrubber must never look for: masking what resembles
    a value would confirm guesses. So a fragment is found by its position, after text that is known to precede it.
    """

    def __init__(self, placed: Placed, policies: Sequence[Policy]) -> None:
        self.scrubber = Scrubber(placed.sensitive)
        self.extra_headers = _common_to_all([policy.reply_headers for policy in policies])
        self._readable = _common_to_all([policy.reply_fields for policy in policies])
        labels = [_after_header(name, lead_in) for name, lead_in in placed.carriers.items()]
        self._parameter = placed.parameter and re.compile(
            rf"[?&]{re.escape(placed.parameter)}=(?!\[REDACTED)([\w.~%-]+)"
        )
        self._labels = [re.compile(label, re.IGNORECASE) for label in labels]
        self._lead_ins = [
            re.compile(rf"(?<![A-Za-z0-9]){_loosely(text)}", re.IGNORECASE)
            for text in {*placed.carriers.values(), *placed.lead_ins}
            if len(text) >= _SHORTEST_LEAD_IN
        ]

    def mask(self, scrubbed: str, *, is_error: bool, also_readable: Collection[str] = ()) -> str:
        """For text that has been through the scrubber. In a success, a word after "Bearer" may just be prose."""
        spans = [span for label in self._labels for span in _words_after(label, scrubbed)]
        spans += [found.span(1) for found in self._parameter.finditer(scrubbed)] if self._parameter else []
        for start, end in (span for lead_in in self._lead_ins for span in _words_after(lead_in, scrubbed)):
            if is_error or not _PROSE_OR_CODE.match(scrubbed, start):
                spans.append((start, end))
        return masked(scrubbed, [*spans, *issued_spans(scrubbed, {*self._readable, *also_readable})])

    def mask_wire_text(self, text: str, also_readable: Collection[str] = ()) -> str:
        # http.client reads the head of a reply as Latin-1, so this gives back the bytes that were sent.
        scrubbed = self.scrubber.scrub(text.encode("latin-1")).decode(errors="replace")
        return self.mask(scrubbed, is_error=True, also_readable=also_readable)


def _words_after(label: re.Pattern[str], text: str) -> Iterator[Span]:
    end = 0
    for found in label.finditer(text):
        start = found.end()
        if _FOUND_WHOLE.match(text, start):
            continue
        # Within one word the end is known already, and looking for it each time would be quadratic.
        if start >= end and (word := _WORD.match(text, start)):
            end = word.end()
        if start < end:
            yield start, end


def _common_to_all(lists: Sequence[Sequence[str]]) -> set[str]:
    return set(lists[0]).intersection(*lists)


def _after_header(name: str, lead_in: str) -> str:
    spelt = "[-_]".join(map(re.escape, re.split("[-_]", name)))
    return rf"(?<![A-Za-z0-9]){spelt}{_SEPARATOR}{_loosely(lead_in)}"


def _loosely(text: str) -> str:
    """A pattern for ASCII text in which a host may have escaped any punctuation."""
    return "".join(
        each if each.isalnum() else rf"(?:\\*+{re.escape(each)}|%{ord(each):02x}|\\+u{ord(each):04x}|&#?\w{{2,6}};)"
        for each in text
    )
