from typing_extensions import TypedDict

from wicketgate.errors import ToolError
from wicketgate.tools import Arguments, tool


class Ledger:
    def __init__(self):
        self.entries = []
        self.pages = {}
        self.closed_books = set()
        self.once = {}
        """What the next call does on reaching `before`, `sending` or `after`: a function of the call."""

    def reach(self, point, call):
        if action := self.once.pop(point, None):
            action(call)


class AddArguments(Arguments):
    text: str
    book: str = "main"
    padding: int = 0
    shelf: str | None = "top"


class Added(TypedDict):
    number: int
    padding: str
    replayed: bool


class Written(TypedDict):
    page: str


def require_open_book(ledger, call, arguments):
    call.targets.append(f"book:{arguments.book}")
    if arguments.book in ledger.closed_books:
        raise ToolError("FORBIDDEN", "That book is closed to you.")


@tool("ledger_add", "Add", "entra:read", read_only=False, authorise=require_open_book)
def add(ledger, call, arguments: AddArguments) -> Added:
    """Appends an entry, which is not safe to repeat."""
    ledger.reach("before", call)
    call.about_to_send()
    ledger.reach("sending", call)
    ledger.entries.append(arguments.text)
    number = len(ledger.entries)
    call.targets.append(f"entry:{number}")
    ledger.reach("after", call)
    return {"number": number, "padding": "é" * arguments.padding, "replayed": False}


@tool("ledger_write", "Write", "entra:read", read_only=False, requires_key=True, key_scope=lambda given: given.book)
def write(ledger, call, arguments: AddArguments) -> Written:
    """Writes the page that the key names, which is safe to repeat."""
    ledger.pages[call.key_digest] = arguments.model_dump()
    ledger.reach("after", call)
    return {"page": call.key_digest}


TOOLS = (add, write)
