"""What the tools give."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict


class Status(TypedDict):
    status: Literal["ready"]
    deploymentMode: Literal["enterprise"]
    tenantId: str
    agentId: str
    keychainUnlocked: bool
    allowRawContextReveal: bool
    accessibleVaultIds: list[str]
    vaults: list[dict[str, Any]]
    activeLeaseCount: int
    scopes: list[str]
    commands: dict[str, dict[str, Any]]


class Listed(TypedDict):
    id: str
    vaultId: str
    version: int
    name: str
    description: str
    tags: list[str]
    folderId: NotRequired[str]
    handle: str
    policy: dict[str, Any]
    generatedBy: NotRequired[str]


class Found(TypedDict):
    items: list[Listed]
    total: int
    nextOffset: NotRequired[int]
    unreadable: NotRequired[int]


class TagList(TypedDict):
    tags: list[str]
    truncated: NotRequired[bool]


class Leased(TypedDict):
    leaseId: str
    handle: str
    secretId: str
    vaultId: str
    ttlSeconds: int
    expiresAt: str


class Revoked(TypedDict):
    success: bool
    leaseId: str


class _Named(TypedDict):
    id: str
    vaultId: str
    name: str
    version: int
    handle: str


class Described(_Named):
    redacted: Literal[True]


class Revealed(_Named):
    redacted: Literal[False]
    plaintextValue: str


class Stored(_Named):
    status: Literal["stored"]


class Deleted(TypedDict):
    status: Literal["deleted"]
    success: bool
    secretId: str


class Pending(TypedDict):
    status: Literal["pending_confirmation"]
    success: bool
    confirmationToken: str
    url: str
    expiresAt: str
    prompt: str
    secretId: NotRequired[str]


class Cancelled(TypedDict):
    status: Literal["cancelled"]
    action: str
    targetId: str


class Proxied(TypedDict):
    status: int
    statusText: str
    headers: dict[str, str]
    body: str
    truncated: NotRequired[str]
    notice: NotRequired[str]


class Ran(TypedDict):
    exitCode: int
    stdout: str
    stderr: str
    injectedEnvKeys: list[str]
    timedOut: NotRequired[bool]
    truncated: NotRequired[str]
