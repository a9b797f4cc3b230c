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
    """Options that are followed by the script's text or a module's name."""
    with_path: str
    """Options that are followed by a path other than the script's."""
    interactive: str
    """Options that make it run standard input even when a script is named."""


_INTERPRETERS = (
    _Interpreter(
        r"(a|ba|da|k|mk|z|fi|t?c|)sh", r"-[A-Za-z]*c[A-Za-z]*", r"--rcfile|--init-file", r"-[A-Za-z]*s[A-Za-z]*"
    ),
    _Interpreter(r"(python|pypy)[0-9.]*", r"-[A-Za-z]*[cm]", r"", r"-[A-Za-z]*i[A-Za-z]*"),
    _Interpreter(
        r"node(js)?|deno|bun|lua[0-9.]*", r"-p?e|--eval", r"-r|--require|--import|--loader", r"-i|--interactive"
    ),
    _Interpreter(r"(perl|ruby)[0-9.]*", r"-[A-Za-z0-9]*[eE]", r"-[CIr]", r"-d"),
    _Interpreter(r"php[0-9.]*", r"-r", r"-[cz]", r"-a"),
)
_WRAPPER = re.compile(r"env|busybox|nice|nohup|stdbuf|timeout")
_STANDARD_INPUT = re.compile(r"/dev/(stdin|fd/0)|/proc/[^/]+/fd/0")


def may_run_free_text(argv: Sequence[str], files: Sequence[str], has_stdin: bool) -> bool:
    """Whether this starts an interpreter without first fixing its script. `files` are free text's placeholders."""
    wrapped = _WRAPPER.fullmatch(_program(argv[0]))
    for position, word in enumerate(argv if wrapped else argv[:1]):
        for interpreter in _INTERPRETERS:
            if re.fullmatch(interpreter.names, _program(word)):
                return not _script_is_fixed(interpreter, argv[position:], files, has_stdin)
    return False


def _program(word: str) -> str:
    # `env -S` takes a program and its options in one argument.
    return word.rpartition("/")[2].partition(" ")[0]


def _script_is_fixed(interpreter: _Interpreter, argv: Sequence[str], files: Sequence[str], has_stdin: bool) -> bool:
    for previous, word in pairwise(argv):
        if any(file in word for file in files) or word == "-" or _STANDARD_INPUT.fullmatch(word):
            return False
        if has_stdin and re.fullmatch(interpreter.interactive, word):
            return False
        if re.fullmatch(interpreter.inline, previous):
            return True
        # A command starts in an empty folder, so a script's path is absolute.
        if word.startswith("/") and not re.fullmatch(interpreter.with_path, previous):
            return True
    return False
