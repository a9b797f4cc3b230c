"""Turns what an upstream or a command produced into text for the agent."""

from pydantic_core import to_json

from wicketgate.scrubbing import Scrubber

MOST_SHOWN_BYTES = 200_000


def shown(scrubber: Scrubber, data: bytes, *, cut: bool) -> tuple[str, bool]:
    """The text, and whether any is missing. Cutting before scrubbing could leave the start of a value behind."""
    whole = scrubber.scrub(data, cut=cut).decode(errors="replace")
    text = start_within(whole, MOST_SHOWN_BYTES)
    return text, cut or len(text) < len(whole)


def start_within(text: str, budget: int) -> str:
    """As much of the text as takes no more than `budget` bytes in a JSON result."""
    text = text[:budget]
    while (size := len(to_json(text)) - len('""')) > budget:
        text = text[: len(text) * budget // size]
    return text
