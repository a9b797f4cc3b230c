"""Building blocks for the sections of wicketgate.toml."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    PlainSerializer,
    SerializationInfo,
    StringConstraints,
    ValidationInfo,
)

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
THIS_MACHINE = "this machine"
"""The context of a dump that keeps local paths."""


class Section(BaseModel):
    # Building on first use keeps nested sections from being built twice during a cold start.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


SectionT = TypeVar("SectionT", bound=Section)


class Extensible(Section):
    """Families add settings to it. A deployed function carries them as opaque data, since synth has checked them."""

    model_config = ConfigDict(extra="allow")

    def part(self, model: type[SectionT], context: object = None) -> SectionT:
        """The settings of one family."""
        given = model.model_fields.keys() & {*type(self).model_fields, *(self.model_extra or ())}
        return model.model_validate({name: getattr(self, name) for name in given}, context=context)


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and not (parts.scheme == "http" and parts.hostname in LOOPBACK_HOSTS):
        raise ValueError("must start with https://")
    if not parts.hostname or parts.port == 0 or not url.isascii() or any(character <= " " for character in url):
        raise ValueError("must be a URL with a host name and no spaces; percent-encode other characters")
    if parts.username is not None or parts.fragment:
        raise ValueError("must hold no login and no #fragment")
    return url


def declared(info: ValidationInfo, section: str) -> list[str] | None:
    """The names declared under `section`, or None when a model is read back outside a whole file.

    They come from the raw document, so that a bad reference is reported beside every other problem.
    """
    if info.context is None:
        return None
    table = info.context["document"].get(section)
    return list(table) if isinstance(table, Mapping) else []


def _beside_the_file(folder: Path, info: ValidationInfo) -> Path:
    file: Path | None = info.context["file"] if info.context else None
    if not file:
        return folder
    folder = (file.parent / folder).resolve()
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    if file.resolve().is_relative_to(folder):
        raise ValueError("it is deployed whole, so it must not hold this file; use a subfolder")
    return folder


def _only_for_this_machine(folder: Path, info: SerializationInfo) -> str | None:
    return str(folder) if info.context == THIS_MACHINE else None


def check_name_pattern(pattern: str) -> str:
    if "*" in pattern[:-1]:
        raise ValueError("a * may only come last, where it matches every name that starts with the rest")
    return pattern


def name_matches(pattern: str, name: str) -> bool:
    """Character for character, so that no look-alike matches. A closing `*` stands for any rest."""
    return name.startswith(pattern[:-1]) if pattern.endswith("*") else name == pattern


def _check_visible(text: str) -> str:
    # A name with a zero-width space in it looks right, and matches nobody.
    if not text.isprintable():
        raise ValueError("holds an invisible character, probably from copying; retype it")
    return text


Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1024)]
Text = Annotated[Prose, AfterValidator(_check_visible)]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_-]{0,39}$")]
Url = Annotated[Text, AfterValidator(_check_url)]
NamePattern = Annotated[Text, AfterValidator(check_name_pattern)]
LocalFolder = Annotated[Path, AfterValidator(_beside_the_file), PlainSerializer(_only_for_this_machine)]
"""Relative to the config file. A path on the operator's machine has no place in a bundle or in the config's digest."""


class LocalFile(Section):
    """A file beside the config that is too large to travel in it. Its digest makes it part of the config's."""

    path: Annotated[Path, PlainSerializer(_only_for_this_machine)] | None = None
    digest: str | None = None
    """None if there was no such file."""

    @classmethod
    def at(cls, path: Path) -> "LocalFile":
        return cls(path=path.resolve(), digest=hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None)

    def read(self, *elsewhere: Path) -> bytes | None:
        """What the file held when the config was read, from the first place that still has that."""
        contents = (path.read_bytes() for path in (self.path, *elsewhere) if path and path.is_file())
        return next((content for content in contents if hashlib.sha256(content).hexdigest() == self.digest), None)
