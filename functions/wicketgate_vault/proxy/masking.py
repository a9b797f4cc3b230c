"""Everything that is taken out of a reply's text: the values, whatever stands in their place, and new credentials."""

import re
from collections.abc import Collection, Sequence

from wicketgate.scrubbing import Scrubber
from wicketgate.vault.policy import Policy
from wicketgate_vault.proxy.handles import SCHEME
from wicketgate_vault.proxy.issued import MASK, mask_issued
from wicketgate_vault.proxy.placing import Placed

_QUOTE = r"(?:\\*+[\"']|&#?\w{2,6};)"
# As JSON, Python, Node, Go and plain HTTP write what lies between a header's name and its value.
_SEPARATOR = rf"(?:{_QUOTE}?\s?(?:[:=]|=>|=&gt;)|{_QUOTE},)\s?(?:\[(?!REDACTED))?(?:b?{_QUOTE})?+"
# A value that the scrubber found whole keeps its own mask, which names the secret.
_FOUND_WHOLE = r"\[REDACTED:\w+\](?![^\s\"'\\\]&<>,;)}])"
_WORD = rf"(?!{_FOUND_WHOLE})(?P<word>(?:\\.|[^\s\"\\])++)"


class Masker:
    """A host that cuts an echo short leaves a fragment, which the scrubber must never look for: masking what resembles
    a value would confirm guesses. So a fragment is found by its position, after text that is known to precede it.
    """

    def __init__(self, placed: Placed, policies: Sequence[Policy]) -> None:
        self.scrubber = Scrubber(placed.sensitive)
        self.extra_headers = _common_to_all([policy.reply_headers for policy in policies])
        self._readable = _common_to_all([policy.reply_fields for policy in policies])
        self._own_masks = [f"[REDACTED:{secret_id}]" for secret_id, _ in placed.sensitive]
        before_values = [_after_header(name, lead_in) for name, lead_in in placed.carriers.items()]
        before_values += [rf"[?&]{re.escape(placed.parameter)}="] if placed.parameter else []
        before_values += [rf"(?<![A-Za-z0-9]){_loosely(text)}" for text in placed.lead_ins]
        self._in_place_of_values = [re.compile(f"(?P<before>{each}){_WORD}", re.IGNORECASE) for each in before_values]
        # Hosts name these two in ordinary complaints.
        beside = {"host", "user-agent", *placed.headers} - {"accept", "content-type", *placed.credential_headers}
        self._other_header = re.compile("|".join(_name(name) + _SEPARATOR for name in beside), re.IGNORECASE)

    def mask(self, scrubbed: str, also_readable: Collection[str] = ()) -> str:
        """For text that has been through the scrubber."""
        for pattern in self._in_place_of_values:
            scrubbed = pattern.sub(rf"\g<before>{MASK}", scrubbed)
        return mask_issued(scrubbed, {*self._readable, *also_readable})

    def mask_wire_text(self, text: str, also_readable: Collection[str] = ()) -> str:
        # http.client reads the head of a reply as Latin-1, so this gives back the bytes that were sent.
        return self.mask(self.scrubber.scrub(text.encode("latin-1")).decode(errors="replace"), also_readable)

    def quotes_part_of_the_request(self, masked: str) -> bool:
        """Whether it lists the request's headers, but no whole value. The agent may have moved the cut into one."""
        return bool(self._other_header.search(masked)) and not all(mask in masked for mask in self._own_masks)


def _common_to_all(lists: Sequence[Sequence[str]]) -> set[str]:
    return set(lists[0]).intersection(*lists)


def _after_header(name: str, lead_in: str) -> str:
    return f"{_name(name)}{_SEPARATOR}(?:{_loosely(lead_in)})?+(?:{SCHEME.pattern})?+"


def _name(header: str) -> str:
    return "(?<![A-Za-z0-9])" + "[-_]".join(map(re.escape, re.split("[-_]", header)))


def _loosely(text: str) -> str:
    """A pattern for ASCII text in which a host may have escaped any punctuation."""
    return "".join(
        each if each.isalnum() else rf"(?:\\*+{re.escape(each)}|%{ord(each):02x}|\\+u{ord(each):04x}|&#?\w{{2,6}};)"
        for each in text
    )
