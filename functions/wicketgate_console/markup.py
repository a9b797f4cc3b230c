"""HTML in which every string is text unless `tag` made it."""

import html
import re
from collections.abc import Iterable

_VOID = {"input", "link", "meta"}
# Python counts these as printable, but they draw nothing: fillers, the braille blank and variation selectors.
_BLANK = {
    *(0x34F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0),
    *range(0x180B, 0x1810),
    *range(0xFE00, 0xFE10),
    *range(0xE0100, 0xE01F0),
}
_PICTURES = "\u00a9\u00ae\u203c\u2049\u2122\u2139\u2194-\u27bf\u2934\u2935\u2b05-\u2b55\U0001f170-\U0001faff"
# Here a selector or a joiner is part of an emoji, and shows as that.
_IN_AN_EMOJI = f"(?<=[{_PICTURES}])\ufe0f|(?<=[0-9#*])\ufe0f\u20e3|(?<=[{_PICTURES}\ufe0f])\u200d[{_PICTURES}]"
_SHORT = 80


class Html(str):
    pass


Child = str | Iterable["Child"] | None


def tag(element: str, /, *children: Child, **attributes: str | bool) -> Html:
    """In an attribute's name `_` stands for `-`, and a trailing one is dropped."""
    spelt = "".join(
        f" {name.rstrip('_').replace('_', '-')}" + ("" if value is True else f'="{html.escape(value)}"')
        for name, value in attributes.items()
        if value is not False
    )
    return Html(f"<{element}{spelt}>" + ("" if element in _VOID else f"{_render(children)}</{element}>"))


def lines(text: str) -> Html:
    """Text that keeps its line breaks and tabs, for an element whose style shows them."""
    return Html(_visible(text, kept="\n\t"))


def in_order(text: str) -> Html:
    """From left to right as it is stored. One Hebrew or Arabic letter would otherwise move the words around it."""
    return tag("bdo", text, dir="ltr")


def shortened(text: str) -> str:
    return text if len(text) <= _SHORT else f"{text[:_SHORT]}\u2026"


def _render(child: Child) -> str:
    if isinstance(child, Html):
        return child
    if isinstance(child, str):
        return _visible(child)
    return "".join(map(_render, child or ()))


def _visible(text: str, kept: str = "") -> str:
    """Control, direction and zero-width characters could hide or reorder what a person reads."""
    unseen = sorted(each for each in set(text).difference(kept) if not each.isprintable() or ord(each) in _BLANK)
    if not unseen:
        return html.escape(text)
    return re.sub(f"(?:(?!{_IN_AN_EMOJI})[{re.escape(''.join(unseen))}])+", _code_points, html.escape(text))


def _code_points(run: re.Match[str]) -> str:
    # The markup is short, since Lambda can return 6 MB and a request can hold 100,000 of these.
    return f"<mark>{' '.join(f'U+{ord(each):04X}' for each in run[0])}</mark>"
