"""Where an interpreter takes its script from, so that an agent's free text is never that script."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class _Interpreter:
    """Each field is a regular expression."""

    names: str
    inline: str
    """Options that are followed by the script's text."""
    with_path: str
    """Options that may be followed by a path other than the script's."""
    interactive: str
    """Options that make it run standard input even when a script is named."""
    stops_at_inline: bool = False
    """It reads no more options after the script's text."""


_INTERPRETERS = (
    _Interpreter(
        r"(a|ba|da|k|mk|z|fi|t?c|)sh", r"-[A-Za-z]*c[A-Za-z]*", r"--rcfile|--init-file", r"-[A-Za-z]*s[A-Za-z]*", True
    ),
    _Interpreter(r"(python|pypy)[0-9.]*", r"-[A-Za-z]*c", r"", r"-[A-Za-z]*i[A-Za-z]*", True),
    _Interpreter(r"node(js)?|deno|bun", r"-p?e|--eval", r"-r|--[a-z-]+", r"-i|--interactive"),
    _Interpreter(r"lua[0-9.]*", r"", r"-[el]", r"-i"),
    _Interpreter(r"(perl|ruby)[0-9.]*", r"-[A-Za-z0-9]*[eE]", r"-[CIr]", r"-d"),
    _Interpreter(r"php[0-9.]*", r"-r", r"-[cz]", r"-a"),
)
_PYTHON_MODULE = re.compile(r"-[A-Za-z]*m.*")
_STANDARD_INPUT = re.compile(r"/dev/(stdin|fd/0)|/proc/[^/]+/fd/0")


def may_run_free_text(argv: Sequence[str], files: Sequence[str], has_stdin: bool) -> bool:
    """Whether this starts an interpreter without first fixing its script. `files` are free text's placeholders."""
    programs = [word.rpartition("/")[2] for word in argv]
    # These make a command line of their own out of text.
    if "xargs" in programs or ("env" in programs and any(re.match("-[a-z]*S|--split", word) for word in argv)):
        return True
    # In any place, since any program may be a wrapper, such as timeout.
    for position, program in enumerate(programs):
        for interpreter in _INTERPRETERS:
            if re.fullmatch(interpreter.names, program):
                return not _script_is_fixed(interpreter, argv[position:], files, has_stdin)
    return False


def _script_is_fixed(interpreter: _Interpreter, argv: Sequence[str], files: Sequence[str], has_stdin: bool) -> bool:
    has_inline = False
    for previous, word in pairwise(argv):
        is_operand = not word.startswith("-") and not re.fullmatch(interpreter.with_path, previous)
        if has_inline and (word == "--" or is_operand) and not re.fullmatch(interpreter.inline, previous):
            return True
        if any(file in word for file in files) or word == "-" or _STANDARD_INPUT.fullmatch(word):
            return False
        if has_stdin and re.fullmatch(interpreter.interactive, word):
            return False
        # Modules such as code and cProfile run what they are given.
        if "python" in interpreter.names and _PYTHON_MODULE.fullmatch(word):
            return False
        if re.fullmatch(interpreter.inline, previous):
            has_inline = True
            if interpreter.stops_at_inline:
                return True
        # A command starts in an empty folder, so a script's path is absolute.
        elif word.startswith("/") and is_operand:
            return True
    return has_inline
