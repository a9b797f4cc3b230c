"""import-linter checks imports. This checks the words, in code, comments and messages alike."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOOR = ["layers", "infra", "cli", *(f"functions/wicketgate_{name}" for name in ("front", "console", "sealer"))]
# The audit family is left out, because the log that it reads belongs to the door.
FAMILY_WORD = re.compile(r"vaults?|runners?|calendars?|caldav|entra|disco|idira")
ISSUERS_AND_CLIENTS = re.compile(r"Entra ID|Microsoft Entra|Idira broker|Idira's ID tokens")
PROJECT_TEMPLATES = ROOT / "cli" / "wicketgate_cli" / "project"


def names_a_family(line):
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", ISSUERS_AND_CLIENTS.sub("", line))
    return any(FAMILY_WORD.fullmatch(word.lower()) for word in words)


@pytest.mark.parametrize("line", ["config.vaults", "class CalendarGrant:", "DISCO_URL", "wicketgate_entra"])
def test_a_name_is_noticed_in_any_spelling(line):
    assert names_a_family(line)


@pytest.mark.parametrize("folder", DOOR)
def test_the_door_names_no_family(folder):
    files = [path for path in (ROOT / folder).rglob("*.py") if not path.is_relative_to(PROJECT_TEMPLATES)]
    found = [
        f"{path.relative_to(ROOT)}:{number}: {line.strip()}"
        for path in files
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1)
        if names_a_family(line)
    ]

    assert files
    assert found == []
