"""Entra data for the benchmarks: a folder of the real files, or invented ones of the same size and shape."""

import copy
import gzip
import json
import random
import uuid
from pathlib import Path
from typing import Any

from wicketgate_entra.operator.stand_in import StandInGitHub

Revision = tuple[str, dict[str, Any]]
"""A commit's date, and its scopes file."""

# As in ROADtools' file of January 2026.
_APPLICATIONS, _RESOURCES, _SCOPES, _IDENTIFIERS = 504, 1600, 1200, 3550


def prepare(folder: Path, real: Path | None, *, times: int = 1) -> Path:
    """Fills `folder` as `wicketgate dev --entra-data` wants it."""
    names, revisions = _read(real) if real else _invent()
    folder.mkdir(parents=True)
    copies = [name for index in range(times) for name in _renamed_resources(names, index)]
    (folder / "resources.json.gz").write_bytes(gzip.compress(json.dumps(copies).encode(), 1))
    commits = [
        {"sha": f"{number:x}" * 40, "date": date, "subject": "Update"} for number, (date, _) in enumerate(revisions)
    ]
    for commit, (_, document) in zip(commits, revisions, strict=True):
        content = json.dumps(_multiplied(document, times), indent=4).encode()
        (folder / f"firstpartyscopes-{commit['sha']}.json.gz").write_bytes(gzip.compress(content, 1))
    (folder / "commits.json").write_text(json.dumps(commits))
    return folder


def _read(real: Path) -> tuple[list[dict[str, Any]], list[Revision]]:
    github = StandInGitHub(real)
    return json.loads(github.names), [(commit.date, json.loads(commit.content)) for commit in github.commits]


def _copy_of(identifier: str, index: int) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{identifier.lower()} {index}")) if index else identifier


def _renamed_resources(names: list[dict[str, Any]], index: int) -> list[dict[str, Any]]:
    return [
        {"resourceId": _copy_of(row["resourceId"], index), "displayName": f"{row['displayName']} {index or ''}".strip()}
        for row in names
    ]


def _multiplied(document: dict[str, Any], times: int) -> dict[str, Any]:
    """Each copy has applications, resources and URIs of its own, and the same scope names."""
    apps = {
        _copy_of(key, index): app
        | {"name": f"{app['name']} {index or ''}".strip()}
        | {"scopes": {_copy_of(resource, index): listed for resource, listed in app.get("scopes", {}).items()}}
        for index in range(times)
        for key, app in document["apps"].items()
    }
    identifiers = {
        uri.replace("://", f"://copy{index}.") if index else uri: _copy_of(owner, index)
        for index in range(times)
        for uri, owner in document.get("resourceidentifiers", {}).items()
    }
    return {"apps": apps, "resourceidentifiers": identifiers}


def _invent() -> tuple[list[dict[str, Any]], list[Revision]]:
    chance = random.Random(1)
    words = ["".join(chance.choices("aeioubcdfglmnprst", k=chance.randint(4, 9))).title() for _ in range(600)]

    def phrase(joiner: str) -> str:
        return joiner.join(chance.sample(words, chance.randint(2, 3)))

    def some(population: list[str], count: int) -> list[str]:
        """The first are far more common than the last."""
        return sorted({population[int(len(population) * chance.random() ** 3)] for _ in range(count)})

    def new_id() -> str:
        return str(uuid.UUID(int=chance.getrandbits(128), version=4))

    resources, scopes = [new_id() for _ in range(_RESOURCES)], [phrase(".") for _ in range(_SCOPES)]

    def application() -> dict[str, Any]:
        granted = some(resources, min(1200, int(2.6 * chance.paretovariate(0.85))))
        uris = [f"https://{phrase('.').lower()}.example.com/{phrase('/')}" for _ in range(chance.randint(1, 24))]
        return {
            "name": phrase(" "),
            "foci": chance.random() < 0.1,
            "public_client": chance.random() < 0.37,
            "redirect_uris": uris,
            "preferred_interactive_redirurl": uris[0],
            "preferred_noninteractive_redirurl": uris[0],
            "scopes": {each: some(scopes, 12) if chance.random() < 0.05 else scopes[:1] for each in granted},
        }

    identifiers = {f"https://{phrase('.').lower()}.example.com": chance.choice(resources) for _ in range(_IDENTIFIERS)}
    document = {"apps": {new_id(): application() for _ in range(_APPLICATIONS)}, "resourceidentifiers": identifiers}
    revisions = []
    for month in range(5, 0, -1):
        revisions.append((f"2026-{month:02}-01T09:00:00Z", document))
        document = copy.deepcopy(document)
        for key in chance.sample(sorted(document["apps"]), 40):
            document["apps"][key]["scopes"] = application()["scopes"]
    return [{"resourceId": each, "displayName": phrase(" ")} for each in resources], revisions
