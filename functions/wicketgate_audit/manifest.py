"""What the family needs, and what it adds to the door."""

from collections.abc import Mapping
from typing import Any

from wicketgate.door import READ_AUDIT
from wicketgate.manifest import Manifest, Probe


def _broken_chain(page: Mapping[str, Any]) -> tuple[str, str] | None:
    if page.get("chainValid") is False:
        return "The audit log fails verification.", "Run `wicketgate audit verify` for the first bad record."
    return None


MANIFEST = Manifest(
    "audit",
    "wicketgate_audit",
    "Reads and verifies the audit log",
    enabled_by="audit.tool",
    scopes=("admin:audit:read",),
    access=READ_AUDIT,
    probe=Probe("vault_admin_audit_logs", {"limit": 1}, _broken_chain),
)
