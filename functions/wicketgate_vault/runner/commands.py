"""The commands that agents may run with secrets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator
from pydantic_core import SchemaError, SchemaValidator, core_schema

from wicketgate.config.base import Name, Prose, Section, Text
from wicketgate.errors import ToolError, shorten
from wicketgate_vault.runner.interpreters import may_run_free_text
from wicketgate_vault.runner.programs import PROGRAMS

_LONGEST_VALUE = 100_000
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_PLACEHOLDER = re.compile(r"\{([a-z0-9_-]+)\}")
_INTERPRETER = re.compile(r"(ba|da|k|z|)sh|python[0-9.]*|node|perl|ruby|env")
_SET_BY_THE_RUNNER = ("HOME", "TMPDIR")
# An agent chooses which secret goes into which variable, so none of them may steer the program.
_STEERING = re.compile(
    r"(LD_|DYLD_|PYTHON|PERL|RUBY|LUA_|BASH|MALLOC_|GLIBC_|OPENSSL_|DOTNET_|CORECLR_|XDG_|LC_|GIT_CONFIG|GIT_SSL).*"
    r"|.*(PATH|PROXY|_OPTIONS|OPTS|HOME|ASKPASS|PAGER|EDITOR|_COMMAND|_CONFIG|_CONFIG_FILE|HOST|ADDR)"
    r"|.*(CA_?BUNDLE|CA_?CERTS?|CA_?FILE|CA_?INFO|CERT_FILE|CERT_DIR|SSLROOTCERT|KEYLOGFILE|ENDPOINT_URL.*)"
    r"|ENV|IFS|PS[0-4]|SHELL|ZDOTDIR|VISUAL|BROWSER|LESSOPEN|LANG|LANGUAGE|TZ|TZDIR|TMPDIR|TMP|TEMP"
    r"|HOSTALIASES|LOCALDOMAIN|GODEBUG|GOFLAGS|GIT_SSH|GIT_DIR|GIT_EXTERNAL_DIFF|NODE_TLS_REJECT_UNAUTHORIZED",
    re.IGNORECASE,
)


@cache
def _matcher(pattern: str) -> SchemaValidator:
    """Rust's engine takes linear time, where Python's may backtrack for ever."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))


def _whole(pattern: str) -> str:
    return rf"\A(?:{pattern})\z"


def _check_pattern(pattern: str) -> str:
    try:
        _matcher(pattern)  # By itself too, or `a)|(b` would slip out of the anchors.
        _matcher(_whole(pattern))
    except SchemaError as error:
        cause = str(error).splitlines()[-1].strip().removeprefix("error: ")
        raise ValueError(f"is not a usable regular expression: {shorten(cause)}") from None
    return pattern


def _check_choice(choice: str) -> str:
    if not choice or not choice.isprintable() or choice.lstrip().startswith("-"):
        raise ValueError("must be printable and not start with -; options belong in `arguments`")
    return choice


def _check_executable(path: str) -> str:
    if not path.startswith("/") or not path.isprintable() or {"", ".", ".."} & set(path.split("/")[1:]):
        raise ValueError(f"must be an absolute path without . or .., such as {PROGRAMS}/report")
    if _PLACEHOLDER.search(path):
        raise ValueError("is fixed, so it cannot hold a {parameter}")
    return path


def _check_secret_variable(name: str) -> str:
    if _STEERING.fullmatch(name):
        raise ValueError(f"{name} can change how programs load, run or connect, so it cannot receive a secret")
    return name


def _check_literal(text: str) -> str:
    if "\0" in text:
        raise ValueError("cannot hold a NUL character")
    return text


_Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
_Literal = Annotated[str, StringConstraints(max_length=16_384), AfterValidator(_check_literal)]


class Parameter(Section):
    """One value that the agent supplies."""

    description: Prose | None = None
    enum: tuple[Annotated[str, AfterValidator(_check_choice)], ...] = ()
    pattern: Annotated[str, StringConstraints(min_length=1, max_length=1024), AfterValidator(_check_pattern)] | None = (
        Field(None, description="A regular expression that the whole value must match.")
    )
    free_text: Literal["stdin", "file"] | None = Field(
        None, description="Any text, which the program gets on standard input or in a file whose path is `{name}`."
    )
    max_length: int = Field(
        256,
        ge=1,
        le=_LONGEST_VALUE,
        description="In characters. With `free_text` the default is 100,000.",
    )

    @model_validator(mode="before")
    @classmethod
    def _gives_free_text_room(cls, settings: Any) -> Any:
        is_free_text = isinstance(settings, dict) and settings.get("free_text")
        return {"max_length": _LONGEST_VALUE} | settings if is_free_text else settings

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if sum(map(bool, (self.enum, self.pattern, self.free_text))) != 1:
            raise ValueError("needs exactly one of enum, pattern and free_text")
        return self

    def fault(self, value: str) -> str | None:
        """What is wrong with the value, in words that do not quote it."""
        if self.free_text:
            if len(value) > self.max_length:
                return f"must have at most {self.max_length} characters"
            return "cannot hold NUL or half of a surrogate pair" if _NOT_TEXT.search(value) else None
        if self.pattern is None:
            return None if value in self.enum else f"must be one of {shorten(', '.join(self.enum), 200)}"
        if not 1 <= len(value) <= self.max_length:
            return f"must have 1 to {self.max_length} characters"
        if not value.isprintable():
            return "cannot hold control characters or invisible ones"
        if value.lstrip().startswith(("-", "@", "+")):
            return "cannot start with -, @ or +, which a program may take for an option or a file to read"
        if not _matcher(_whole(self.pattern)).isinstance_python(value):
            return f"must match {shorten(self.pattern, 200)} as a whole"
        return None

    def summary(self) -> dict[str, Any]:
        form: dict[str, Any] = {"freeText": True} if self.free_text else {"pattern": self.pattern}
        rule = {"enum": list(self.enum)} if self.enum else {**form, "maxLength": self.max_length}
        return {"description": self.description, **rule} if self.description else rule


@dataclass(frozen=True)
class Inputs:
    """An agent's checked values, by how they reach the program."""

    words: dict[str, str]
    files: dict[str, str]
    stdin: str


class Command(Section):
    """One program, with fixed arguments."""

    description: Prose = Field(description="What the command does. Agents read this.")
    executable: Annotated[Text, AfterValidator(_check_executable)]
    arguments: tuple[_Literal, ...] = Field(
        (), description="`{name}` stands for the parameter of that name, or for the path of its file."
    )
    parameters: dict[Name, Parameter] = Field(default_factory=dict, description="Filled in this order.")
    variables: tuple[Annotated[_Variable, AfterValidator(_check_secret_variable)], ...] = Field(
        (), description="The environment variables that may receive secrets."
    )
    environment: dict[_Variable, _Literal] = Field(default_factory=dict, description="Fixed, and not secret.")
    timeout_seconds: int = Field(10, ge=1, le=20)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        used = {name for argument in self.arguments for name in _PLACEHOLDER.findall(argument)}
        if unused := [name for name in self.parameters if name not in (*used, *self._free_text("stdin"))]:
            raise ValueError(f"no argument holds {{{unused[0]}}}, so that parameter would be ignored")
        for argument in self.arguments:
            if (alone := _PLACEHOLDER.fullmatch(argument)) and alone[1] not in self.parameters:
                raise ValueError(f"the argument {shorten(argument)} names no parameter")
        if _INTERPRETER.fullmatch(self.executable.rpartition("/")[2]):
            scripts = (text for flag, text in pairwise(self.arguments) if re.fullmatch(r"-[A-Za-z]*[ce]|--eval", flag))
            if any(name in self.parameters for script in scripts for name in _PLACEHOLDER.findall(script)):
                raise ValueError(
                    "a parameter inside a script's text would run as code; pass it as an argument of its own"
                )
        if taken := [name for name in self.environment if name in (*self.variables, *_SET_BY_THE_RUNNER)]:
            raise ValueError(f"environment cannot set {taken[0]}, which the runner or a secret fills")
        return self

    @model_validator(mode="after")
    def _keeps_free_text_as_data(self) -> Self:
        stdin, files = self._free_text("stdin"), [f"{{{name}}}" for name in self._free_text("file")]
        if len(stdin) > 1:
            raise ValueError(f'only one parameter can be on standard input; give {stdin[1]} free_text = "file"')
        if stdin and any(stdin[0] in _PLACEHOLDER.findall(argument) for argument in self.arguments):
            raise ValueError(
                f'{stdin[0]} is on standard input, so no argument can hold {{{stdin[0]}}}; a path needs "file"'
            )
        if (stdin or files) and may_run_free_text([self.executable, *self.arguments], files, has_stdin=bool(stdin)):
            raise ValueError(
                "the interpreter could run free text as code; give it a script of your own first, inline or by its "
                "absolute path, and no option that makes it read commands from standard input"
            )
        return self

    def _free_text(self, place: str | None) -> list[str]:
        return [name for name, parameter in self.parameters.items() if parameter.free_text == place]

    def inputs(self, args: Sequence[str]) -> Inputs:
        """Refuses `args` unless they fit the parameters."""
        if len(args) != len(self.parameters):
            wanted = f"[{', '.join(self.parameters)}]"
            raise ToolError("INVALID_ARGUMENT", f"This command's args are {wanted}, but you gave {len(args)}.")
        values = dict(zip(self.parameters, args, strict=True))
        for index, (name, value) in enumerate(values.items()):
            if fault := self.parameters[name].fault(value):
                raise ToolError("INVALID_ARGUMENT", f"args[{index}] ({name}) {fault}.")
        words, files, stdin = ({name: values[name] for name in self._free_text(at)} for at in (None, "file", "stdin"))
        return Inputs(words, files, "".join(stdin.values()))

    def argv(self, inputs: Inputs, folder: Path) -> list[str]:
        """The executable and its arguments. Each of `inputs.files` lies in `folder` under its parameter's name."""
        values = inputs.words | {name: str(folder / name) for name in inputs.files}
        # One pass, so that a value which looks like a placeholder stays as it is.
        filled = (_PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), each) for each in self.arguments)
        return [self.executable, *filled]

    def summary(self) -> dict[str, Any]:
        """What an agent needs in order to call it."""
        return {
            "description": self.description,
            "parameters": [{"name": name, **parameter.summary()} for name, parameter in self.parameters.items()],
            "variables": list(self.variables),
        }
