"""Refuses manifests whose roles could reach each other's keys in the tables that functions share."""

from collections.abc import Sequence
from itertools import permutations

from wicketgate import door
from wicketgate.families import own_manifests
from wicketgate.manifest import Manifest, Table

_DIVIDED = {resource.name for resource in door.RESOURCES if isinstance(resource, Table) and resource.divided}


def require_separate_keys(manifests: Sequence[Manifest]) -> None:
    for added in (manifest for manifest in manifests if manifest not in own_manifests()):
        for access in (access for function in (added, *added.workers) for access in function.access):
            if access.resource in _DIVIDED and access not in (door.COUNT, door.CLAIM_KEYS):
                raise ValueError(
                    f"the family {added.name} asks for more of the table {access.resource} than its own keys; "
                    "use COUNT or CLAIM_KEYS"
                )

    functions = (*door.FUNCTIONS, *manifests, *(worker for manifest in manifests for worker in manifest.workers))
    shares = [
        (function.name, access.resource, access.prefix or function.key_prefix)
        for function in functions
        for access in function.access
        if access.resource in _DIVIDED and not (access.unprefixed_keys or access.every_key)
    ]
    for (name, table, prefix), (other, others_table, others_prefix) in permutations(shares, 2):
        if name != other and table == others_table and others_prefix.startswith(prefix):
            raise ValueError(
                f"{name} and {other} would both reach the keys {others_prefix}* of the table {table}; "
                "give the added family another name"
            )
