"""Works out what importing a .env file would do, and then does exactly that."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wicketgate.config.base import check_name_pattern, name_matches
from wicketgate.errors import OperatorError, shorten, suggest
from wicketgate.tables import MOST_STEPS
from wicketgate_vault.operator.admin import VaultAdmin, check_fit, checked_value
from wicketgate_vault.store.names import folded, spelt_out
from wicketgate_vault.store.secrets import Changed, Metadata, NameTaken, Secret

# A transaction may touch 4 MB, and an envelope is a third larger than what it holds.
_BATCH_BYTES = 2_000_000
_PAUSES_WHEN_RACING = (0, 0.1, 0.3, 1.0)


@dataclass(frozen=True)
class Selection:
    only: Sequence[str]
    but: Sequence[str]

    def takes(self, name: str) -> bool:
        included = not self.only or any(name_matches(pattern, name) for pattern in self.only)
        return included and not any(name_matches(pattern, name) for pattern in self.but)

    def check(self, names: Sequence[str]) -> None:
        """A misspelt --except would store what was meant to stay out."""
        for option, patterns in (("--only", self.only), ("--except", self.but)):
            for pattern in patterns:
                try:
                    check_name_pattern(pattern)
                except ValueError as problem:
                    raise OperatorError(f"{option} {shorten(pattern)}: {problem}.") from None
                if not any(name_matches(pattern, name) for name in names):
                    raise OperatorError(
                        f"{option} {shorten(pattern)} matches no name in the file{suggest(pattern, names)}."
                    )


@dataclass(frozen=True)
class _Wanted:
    metadata: Metadata
    value: bytes = field(repr=False)


class Import:
    """Making one reads the vault once, checks everything and stores nothing."""

    def __init__(
        self,
        admin: VaultAdmin,
        values: Mapping[str, str],
        selection: Selection,
        policy: dict[str, Any],
        tags: list[str] | None,
        *,
        replace: bool,
    ) -> None:
        self._admin, self._policy, self._tags, self._replace = admin, policy, tags, replace
        self.new: dict[str, _Wanted] = {}
        self.replaced: dict[str, tuple[Secret, _Wanted]] = {}
        self.unchanged: dict[str, Secret] = {}
        self.clashes: dict[str, str] = {}
        selection.check(list(values))
        self.unselected = [name for name in values if not selection.takes(name)]
        self.empty = [name for name, value in values.items() if selection.takes(name) and not value]
        self._values = {
            name: checked_value(name, value) for name, value in values.items() if selection.takes(name) and value
        }
        holders: dict[str, list[Secret]] = defaultdict(list)
        for entry in admin.store.scan(admin.vault, with_values=True):
            if isinstance(entry, str) or entry.metadata.state == "deleted":
                continue
            if (name := folded(entry.metadata.name)) in self._values:
                holders[name].append(entry)
        for name in self._values:
            self._sort(name, holders.get(name, []))

    def _sort(self, name: str, holders: list[Secret]) -> None:
        if obstacle := _obstacle(name, holders):
            self.clashes[name] = f"{obstacle}, so --replace does not apply"
            return
        current, value = holders[0] if holders else None, self._values[name]
        wanted = _Wanted(self._admin.metadata(name, current, self._policy, tags=self._tags), value)
        check_fit(name, wanted.metadata.policy, value)
        if current is None:
            self.new[name] = wanted
        elif self._is_as_wanted(current, value):
            self.unchanged[name] = current
        elif self._replace:
            self.replaced[name] = current, wanted
        else:
            same_value = self._admin.store.value(current) == value
            self.clashes[name] = "it has another policy or other tags" if same_value else "it has another value"

    def _is_as_wanted(self, secret: Secret, value: bytes) -> bool:
        metadata = self._admin.metadata(secret.metadata.name, secret, self._policy, tags=self._tags)
        return metadata == secret.metadata and self._admin.store.value(secret) == value

    def describe(self) -> Iterator[str]:
        groups = {
            "New": list(self.new),
            "Unchanged": list(self.unchanged),
            "Replacing": [
                f"{name} (was for {_hosts(old.metadata)}, will be for {_hosts(wanted.metadata)})"
                for name, (old, wanted) in self.replaced.items()
            ],
            "Clashing": list(self.clashes),
            "Left out": self.unselected,
            "Left out, because they are empty": self.empty,
        }
        return (f"{label} ({len(names):,}): {', '.join(names)}" for label, names in groups.items() if names)

    def check(self) -> None:
        if self.clashes:
            raise OperatorError(
                "\n".join(
                    [
                        f"Nothing was stored, because the vault {self._admin.vault} already has these names:",
                        *(f"  {name}: {why}" for name, why in self.clashes.items()),
                        "Rename them in the file, leave them out with --except, or overwrite them with --replace.",
                    ]
                )
            )
        if not self._values:
            raise OperatorError("The file holds no values to import.")

    def run(self) -> Iterator[Secret]:
        yield from self.unchanged.values()
        store = self._admin.store
        for batch in self._batches():
            together = [(self._admin.new_id(), wanted.metadata, wanted.value) for wanted in batch]
            yield from store.create_together(self._admin.vault, together) or map(self._create_alone, batch)
        for name, (current, wanted) in self.replaced.items():
            try:
                yield store.replace(current, wanted.metadata, wanted.value)
            except Changed:
                yield self._stored_by_another(name, wanted)

    def _batches(self) -> Iterator[list[_Wanted]]:
        batch: list[_Wanted] = []
        size = 0
        for wanted in self.new.values():
            batch.append(wanted)
            size += len(wanted.value) + len(wanted.metadata.model_dump_json().encode())
            if len(batch) == MOST_STEPS // 2 or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _create_alone(self, wanted: _Wanted) -> Secret:
        """For a name that a deleted secret had, or that someone else is storing at this moment."""
        for pause in _PAUSES_WHEN_RACING:
            time.sleep(pause)
            try:
                return self._admin.store.create(self._admin.vault, self._admin.new_id(), wanted.metadata, wanted.value)
            except Changed:
                continue
            except NameTaken:
                break
        return self._stored_by_another(wanted.metadata.name, wanted)

    def _stored_by_another(self, name: str, wanted: _Wanted) -> Secret:
        found = self._admin.named(name)
        if found and not _obstacle(name, [found]) and self._is_as_wanted(found, wanted.value):
            return found
        raise OperatorError(
            f"Someone else stored or changed {name} meanwhile, and it was left as it is. The names printed above are "
            "stored. Run the command again to see what remains."
        )


def _obstacle(name: str, holders: list[Secret]) -> str | None:
    if not holders:
        return None
    if len(holders) > 1:
        return f"several secrets have that name ({', '.join(holder.id for holder in holders)})"
    metadata = holders[0].metadata
    if metadata.name != name:
        return f"it looks like {spelt_out(metadata.name)}"
    if metadata.link:
        return "it is a link"
    return metadata.creator and f"the agent {shorten(metadata.creator)} generated it and chose its hosts"


def _hosts(metadata: Metadata) -> str:
    return " and ".join(metadata.policy.hosts) or "no hosts"
