"""Reads requirements files in which every line is an exact pin."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from wicketgate.errors import OperatorError, shorten

_PIN = re.compile(
    r"(?P<name>[A-Za-z0-9][\w.-]*)(\[[\w.,\s-]*\])?\s*==\s*(?P<version>\d[\w.!+]*)"
    r"(\s*;((?!--)[^@])+?)?(\s+--hash=\w+:[0-9a-f]+)*"
)


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    line: str
    """With its marker and hashes."""


def read_pins(text: str, source: str) -> list[Pin]:
    pins = []
    for raw in re.sub(r"\\\r?\n", " ", re.sub(r"(?m)(^|[ \t])#.*", "", text)).splitlines():
        if not (line := " ".join(raw.split())):
            continue
        if not (found := _PIN.fullmatch(line)):
            raise OperatorError(
                f"{source}: {shorten(line)!r} is not an exact pin. Write NAME==VERSION, with no range, URL or option."
            )
        pins.append(Pin(re.sub(r"[-_.]+", "-", found["name"]).lower(), found["version"], line))
    return pins


def beyond_the_layer(pins: Sequence[Pin], layer: Sequence[Pin], source: str) -> list[Pin]:
    """A function's files come before the layer's, so another version there would be Wicketgate's own code's too."""
    for pin in pins:
        versions = [each.version for each in layer if each.name == pin.name]
        if versions and pin.version not in versions:
            raise OperatorError(
                f"{source} pins {pin.name} {pin.version}, but Wicketgate's layer holds {versions[-1]}, "
                "and a function can have only one. Pin that version, or leave the line out."
            )
    return [pin for pin in pins if all(pin.name != each.name for each in layer)]
