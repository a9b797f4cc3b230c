"""Gets each tool its data, and says where that came from and what is wrong with it."""

import logging
from datetime import UTC, datetime
from functools import lru_cache
from typing import cast

from wicketgate.call import FAMILY_SECONDS
from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError
from wicketgate.telemetry import measure
from wicketgate_entra.arguments import HistoryArguments, StatusArguments
from wicketgate_entra.dataset import Catalogue, Commit, Dataset, Names
from wicketgate_entra.github import COMMITS_LISTED, WEB_URL, GitHub
from wicketgate_entra.history import CAVEAT, PERMISSION_MODEL, compare
from wicketgate_entra.manifest import REFRESHES
from wicketgate_entra.paging import within_budget
from wicketgate_entra.refresher import COOLDOWN_SECONDS, Refresher, Snapshot
from wicketgate_entra.results import ComparedRevision, Comparison, HistoryResult, Provenance, Revision, Status
from wicketgate_entra.revisions import Revisions, upstream_unavailable

logger = logging.getLogger(__name__)

_CURRENT = ("scopes", "names")
_TITLES = {"scopes": "The scopes file", "names": "The list of resource names", "commits": "The list of revisions"}
_COOLING_DOWN = f"it was checked in the last {COOLDOWN_SECONDS // 60} minutes, or a refresh is under way"
_NO_NAMES = Names()


def _timestamp(epoch: float) -> str:
    return datetime.fromtimestamp(epoch, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _require(snapshot: Snapshot, name: str) -> None:
    if snapshot.files[name].value is None:
        raise upstream_unavailable(_TITLES[name], snapshot.files[name].source, snapshot.now)


def _names(snapshot: Snapshot) -> Names:
    return snapshot.files["names"].value or _NO_NAMES


def _revision(commit: Commit) -> Revision:
    return {"sha": commit.sha, "committedAt": commit.committed_at, "message": commit.message}


class Service:
    def __init__(self, refresher: Refresher, revisions: Revisions, github: GitHub, notice: str | None) -> None:
        self._refresher = refresher
        self._revisions = revisions
        self._github = github
        self._notice = notice
        self._catalogue = lru_cache(maxsize=1)(Catalogue)

    def current(self, deadline: Deadline) -> tuple[Catalogue, Provenance]:
        snapshot = self._refresher.snapshot(_CURRENT, deadline)
        provenance = self._provenance(snapshot)
        return self._catalogue(snapshot.files["scopes"].value, _names(snapshot)), provenance

    def status(self, arguments: StatusArguments, deadline: Deadline) -> Status:
        wanted = (*_CURRENT, "commits") if arguments.include_revisions else _CURRENT
        snapshot = self._refresher.snapshot(wanted, deadline, "requested" if arguments.refresh else "when_expired")
        status = cast(Status, self._provenance(snapshot, refresh=arguments.refresh))
        if arguments.include_revisions:
            _require(snapshot, "commits")
            status["revisions"] = within_budget([_revision(commit) for commit in snapshot.files["commits"].value])
            listed = len(snapshot.files["commits"].value)
            status["revisionsTruncated"] = len(status["revisions"]) < listed or listed == COMMITS_LISTED
        return status

    def history(self, arguments: HistoryArguments, deadline: Deadline) -> HistoryResult:
        revisions, base_ref, head_ref = self._revisions, arguments.base_ref, arguments.head_ref
        snapshot = self._refresher.snapshot(
            ("commits", "names"), deadline, "requested" if arguments.refresh else "when_expired"
        )
        # Whole SHAs can be compared without the list.
        if not all(ref and len(ref) == 40 for ref in (base_ref, head_ref)):
            _require(snapshot, "commits")
        listed: list[Commit] = snapshot.files["commits"].value or []
        head = revisions.resolve(head_ref, listed, deadline) if head_ref else listed[0]
        base = revisions.resolve(base_ref, listed, deadline) if base_ref else revisions.before(head, listed, deadline)
        if base.sha == head.sha:
            raise ToolError("INVALID_ARGUMENT", f"Base and head are both {head.sha}. Choose two different revisions.")

        comparison = self._comparison(base, head, listed)
        difference = revisions.difference(base, head, _names(snapshot), listed, deadline)
        warnings = self._warnings(snapshot, refresh=arguments.refresh)
        if comparison["reversed"]:
            warnings.append("Base is newer than head, so added and removed are the reverse of what happened.")
        # GitHub serves the commits of every fork under the parent's name, so anyone may have written these.
        warnings += [
            f"{commit.sha} is not a listed revision. It may come from another branch or from someone's fork."
            for commit in (base, head)
            if commit not in listed
        ]
        return compare(difference, comparison, arguments, warnings)

    def scheduled_refresh(self) -> dict[str, str | None]:
        """Fails if the current data could not be refreshed. Trouble that affects history alone is only logged."""
        deadline = Deadline.after(FAMILY_SECONDS)
        snapshot = self._refresher.snapshot(tuple(_TITLES), deadline, "scheduled")
        for name in _CURRENT:
            if snapshot.files[name].source.problem:
                raise upstream_unavailable(_TITLES[name], snapshot.files[name].source, snapshot.now)
        if snapshot.stale.isdisjoint(_CURRENT):
            measure(REFRESHES)
        listed = snapshot.files["commits"].value or []
        try:
            for commit in listed[:2]:
                self._revisions.dataset(commit, listed, deadline)
        except ToolError as error:
            logger.warning("The default comparison is not ready. %s", error)
        return {name: held.source.sha256 for name, held in snapshot.files.items()}

    def _comparison(self, base: Commit, head: Commit, listed: list[Commit]) -> Comparison:
        def describe(commit: Commit) -> ComparedRevision:
            source_url = self._github.revision(commit.sha).url
            return {**_revision(commit), "url": f"{WEB_URL}/commit/{commit.sha}", "sourceUrl": source_url}

        if base in listed and head in listed:
            backwards = listed.index(base) < listed.index(head)
        else:
            backwards = bool(base.committed_at and head.committed_at and base.committed_at > head.committed_at)
        url = f"{WEB_URL}/compare/{base.sha}...{head.sha}"
        return {"base": describe(base), "head": describe(head), "url": url, "reversed": backwards}

    def _provenance(self, snapshot: Snapshot, *, refresh: bool = False) -> Provenance:
        _require(snapshot, "scopes")
        source = snapshot.files["scopes"].source
        dataset: Dataset = snapshot.files["scopes"].value
        provenance: Provenance = {
            "fetchedAt": _timestamp(source.checked_at),
            "ageSeconds": max(0, int(snapshot.now - source.checked_at)),
            "origin": "cache-stale" if "scopes" in snapshot.stale else "cache-fresh",
            "contentSha256": source.sha256 or "",
            "applicationCount": len(dataset.applications),
            "grantCount": dataset.scope_total,
            "scopesUrl": self._github.scopes.url,
            "resourcesUrl": self._github.names.url,
            "permissionModel": PERMISSION_MODEL,
            "caveat": CAVEAT,
            "warnings": self._warnings(snapshot, refresh=refresh),
        }
        if "scopes" in snapshot.downloaded:
            provenance["origin"] = "remote"
        return provenance

    def _warnings(self, snapshot: Snapshot, *, refresh: bool) -> list[str]:
        warnings = [self._notice] if self._notice else []
        for name, held in snapshot.files.items():
            cause = held.source.problem or "a refresh is overdue"
            if held.value is None:
                effect = " Until it loads, resources match by ID and URI only." if name == "names" else ""
                warnings.append(f"{_TITLES[name]} is missing: {cause}.{effect}")
            elif name in snapshot.stale:
                warnings.append(f"{_TITLES[name]} is a stale copy from {_timestamp(held.source.checked_at)}: {cause}.")
            elif refresh and name != "names" and name not in snapshot.downloaded:
                warnings.append(f"{_TITLES[name]} was not fetched again: {_COOLING_DOWN}.")
        return warnings
