"""Masks the credentials that a host issues, by the name of their field and by well-known formats.

No stored value is consulted here, so what gets masked says nothing about one.
"""

import re
from collections.abc import Collection, Iterator

MASK = "[REDACTED:CREDENTIAL]"
Span = tuple[int, int]

_NAME_END = (
    r"(?:token|secret(?:[_-]?(?:string|binary|text|value))?|passw(?:or)?d|passphrase|jwt|assertion|plaintext"
    r"|(?:api|access|private|secret|signing|license|account|primary|secondary)[_-]?key(?:[_-]?data)?"
    r"|connection[_-]?string)"
)
_LONGEST_NAME = 64
# Each has what must stand before the field's name, and a pattern that starts with the end of that name.
_FIELD_SYNTAXES = [
    (re.compile(rf"{opening}\Z", re.ASCII), re.compile(pattern, re.IGNORECASE | re.ASCII))
    for opening, pattern in (
        (r"[\"./: ]", rf'(?P<end>{_NAME_END})"\s*+:\s*+"(?P<value>(?:[^"\\]|\\.)++)'),
        # JSON inside a JSON string.
        (r"[\"./: ]", rf'(?P<end>{_NAME_END})\\"\s*+:\s*+\\"(?P<value>(?:[^"\\]|\\\\(?:\\.|[^"\\])|\\[^"\\])++)'),
        (r"'", rf"(?P<end>{_NAME_END})'\s*+:\s*+'(?P<value>(?:[^'\\]|\\.)++)"),
        (r";", rf"(?P<end>{_NAME_END})(?P<quote>&quot;|&#34;)\s*+:\s*+(?P=quote)(?P<value>(?:[^&]|&amp;)++)"),
        # A line of YAML or of a .env file.
        (
            r"(?:\A|\n)[ -]*(?:export )?",
            rf"(?P<end>{_NAME_END})(?:: |=)(?P<quote>[\"']?)(?P<value>[^\s\"'&]{{1,4096}}+)(?P=quote)(?=\r?\n|\Z)",
        ),
        (r"<(?:\w+:)?", rf"(?P<end>{_NAME_END})>(?P<value><!\[CDATA\[[^\]]*+|[^<]++)"),
        (
            r"(?:\A|[?&;#\n]|\\n|\\u0026)",
            rf"(?P<end>{_NAME_END}|sig|signature)=(?P<value>(?:[^\s&;\"'<>\\]|\\/|\\u003d)++)",
        ),
    )
]
_NAME_START = re.compile(r"(?:\\u0026|\\n|(?<![\w$\\-]))(?P<start>[\w$-]*+)\Z", re.ASCII)
_CURSOR_WORD = (
    "(?:page|paging|pagination|next|prev|previous|cursor|continuation|continue|sync|skip|delta|resume|resumption"
    "|marker|scroll|(?<!ex)change|forward|backward|start|starting|after|before|idempotency|clientrequest)"
)
# Against a name without its punctuation: nextPageToken is a cursor, and page_access_token is not.
_CURSOR = re.compile(f"{_CURSOR_WORD}(?:token|key|id)?$")
_FORMAT = re.compile(
    r"""(?:
        gh[pousr]_[A-Za-z0-9]{30} | github_pat_\w{40} | gl(?:pat|dt|rt|ptt|oas)-[\w-]{20} | npm_[A-Za-z0-9]{36}
      | xox[abeprs][.-][\w.-]{20} | xapp-[\w-]{20} | sk-(?:ant-|proj-|svcacct-|admin-)[\w-]{30} | sk-[A-Za-z0-9]{40}
      | [sr]k_(?:live|test)_[A-Za-z0-9]{20} | whsec_[A-Za-z0-9]{24} | AIza[\w-]{35} | ya29\.[\w.-]{30}
      | pypi-AgE[\w-]{30} | hv[sb]\.[\w-]{24} | SG\.[\w-]{22}\.[\w-]{30}
    )[\w-]*+
    | hooks\.slack\.com\\?/services\\?/[\w/\\]{20,}[A-Za-z0-9]
    | -----BEGIN[A-Z ]{0,20}\ PRIVATE\ KEY-----(?:[^"<-]|-(?!----END))*+(?:-----END[A-Z ]*+-----)?
    | eyJ(?<![\w-]eyJ)(?P<jwt>[\w-]{8,}+(?:\.[\w-]*+){2,4})
    | :(?:\\?/){2}[^\s/:@"]{0,128}+:(?P<password>[^\s/@"]{1,256}+)@
    """,
    re.VERBOSE | re.ASCII,
)
_FIELD_BEFORE = re.compile(r"([\w$-]+)(?:\\?\"\s*:\s*\\?\"|=|>)\Z", re.ASCII)
_ONLY_MASKS = re.compile(r"(?:\[REDACTED:\w+\])+")


def issued_spans(text: str, readable: Collection[str] = ()) -> list[Span]:
    """`readable` holds the lower-case names of fields to leave as they are."""
    return [*_in_named_fields(text, readable), *_in_known_formats(text, readable)]


def masked(text: str, spans: list[Span]) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _in_named_fields(text: str, readable: Collection[str]) -> Iterator[Span]:
    for opening, pattern in _FIELD_SYNTAXES:
        position = 0
        while found := pattern.search(text, position):
            before = text[max(0, found.start() - _LONGEST_NAME) : found.start()]
            named = _NAME_START.search(before)
            name = (named["start"] if named else "") + found["end"]
            is_field = named and opening.search(before[: named.start("start")])
            if is_field and not _stays_readable(name, readable) and not _ONLY_MASKS.fullmatch(found["value"]):
                yield found.span("value")
            position = found.end()


def _in_known_formats(text: str, readable: Collection[str]) -> Iterator[Span]:
    for found in _FORMAT.finditer(text):
        if found["password"]:
            if not _ONLY_MASKS.fullmatch(found["password"]):
                yield found.span("password")
            continue
        # Some APIs sign their cursors.
        field = found["jwt"] and _FIELD_BEFORE.search(text[max(0, found.start() - _LONGEST_NAME) : found.start()])
        if not (field and _stays_readable(field[1], readable)):
            yield found.span()


def _stays_readable(name: str, readable: Collection[str]) -> bool:
    return name.lower() in readable or bool(_CURSOR.search(re.sub("[^a-z]", "", name.lower())))
