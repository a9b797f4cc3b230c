"""A description's rows and panels. What is long is folded, and all of it is in the page."""

from collections.abc import Iterable

from wicketgate.approvals.requests import Panel, Row
from wicketgate_console.markup import Child, Html, in_order, lines, shortened, tag
from wicketgate_console.pages.layout import code
from wicketgate_console.spelling import spellings

_MOST_CHARACTERS = 800
_MOST_LINES = 12
_MOST_ROWS = 20
_ROWS_BEFORE_A_FOLD = 10


def table(rows: Iterable[tuple[str, Child]]) -> Html:
    return tag("dl", ([tag("dt", label), tag("dd", value)] for label, value in rows if value))


def panel(shown: Panel) -> Html:
    badge = [" ", tag("span", "Unverified", class_="badge")] if shown.is_agents_words else None
    count = _ROWS_BEFORE_A_FOLD if len(shown.rows) > _MOST_ROWS else _MOST_ROWS
    first, rest = shown.rows[:count], shown.rows[count:]
    return tag(
        "section",
        tag("h2", shown.heading, badge),
        table(map(row, first)) if first else tag("p", "None", class_="hint"),
        tag("details", tag("summary", f"Show the other {len(rest):,}"), table(map(row, rest))) if rest else None,
        class_="words" if shown.is_agents_words else False,
    )


def row(shown: Row) -> tuple[str, Child]:
    texts = [[_text(shown, text), " "] for text in shown.texts]
    spelt = _spelt([shown.label, *(shown.texts if shown.is_code or shown.is_block else ())])
    characters, line_count = sum(map(len, shown.texts)), sum(text.count("\n") + 1 for text in shown.texts)
    if characters <= _MOST_CHARACTERS and line_count <= _MOST_LINES:
        return shown.label, texts and [texts, spelt]
    size = f"{len(texts):,} values" if len(texts) > 1 else f"{characters:,} characters"
    start = shortened(" ".join(shown.texts[0][:_MOST_CHARACTERS].split()))
    summary = tag(
        "summary",
        f"Show all {size}",
        [" ", tag("span", "Check the spelling", class_="badge")] if spelt else None,
        tag("bdi", in_order(start) if shown.is_code else start, class_="start"),
    )
    return shown.label, tag("details", summary, spelt, texts)


def _spelt(texts: Iterable[str]) -> Html | None:
    words = " ".join(word for text in texts for word in spellings(text))
    return tag("span", "Not plain ASCII: ", code(words), class_="spelling") if words else None


def _text(shown: Row, text: str) -> Html:
    if shown.is_block:
        return tag("pre", code(lines(text)))
    return code(text) if shown.is_code else tag("bdi", lines(text.replace("\r\n", "\n")))
