"""What `dev --keep` stores, in format 1."""

from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from typing_extensions import TypedDict

from wicketgate.errors import OperatorError, describe_problem

KEPT_FILE = "kept.json"

Item = dict[str, dict[str, Any]]
"""As DynamoDB sends it."""


def _check_private_key(pem: str) -> str:
    try:
        load_pem_private_key(pem.encode(), None)
    except (ValueError, TypeError):
        raise ValueError("is not a private key") from None
    return pem


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")


class KeptKey(_Part):
    arn: str
    spec: str
    material: bytes
    """A symmetric key itself, or a private key in DER."""


class SecretVersion(TypedDict):
    version_id: str
    version_stages: list[str]
    createdate: float
    secret_string: NotRequired[str]
    secret_binary: NotRequired[bytes]


class KeptSecret(_Part):
    name: str
    versions: dict[str, SecretVersion]
    current_version: str | None
    deleted_at: float | None


class KeptAgent(_Part):
    client_id: str
    client_secret: str


class Kept(_Part):
    """Entries that today's config has no use for are carried along unchanged."""

    format: Literal[1]
    issuer_key: Annotated[str, AfterValidator(_check_private_key)]
    ports: dict[str, Annotated[int, Field(ge=1, le=65_535)]] = {}
    agents: dict[str, KeptAgent] = {}
    stand_ins: dict[str, Any] = {}

    # By the resource's name in its manifest.
    tables: dict[str, list[Item]] = {}
    buckets: dict[str, dict[str, bytes]] = {}
    keys: dict[str, KeptKey] = {}
    secret_arns: dict[str, str] = {}

    secrets: dict[str, KeptSecret] = {}
    """By ARN. All of Secrets Manager, since a config may point to secrets that the stack did not make."""


def read_kept(path: Path) -> Kept:
    try:
        return Kept.model_validate_json(path.read_bytes())
    except OSError as error:
        raise unusable(path, str(error.strerror)) from None
    except ValidationError as error:
        problems = error.errors()
        if any(problem["loc"] == ("format",) for problem in problems):
            raise unusable(path, "another program, or a later Wicketgate, wrote it") from None
        raise unusable(path, describe_problem(problems[0])) from None


def unusable(path: Path, cause: str) -> OperatorError:
    return OperatorError(
        f"Cannot use {path} ({cause}). It was left as it is. Move it away to start afresh, or choose another --dir."
    )
