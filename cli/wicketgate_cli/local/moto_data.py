"""Reads and writes moto's data directly: AWS's APIs neither give out a key nor take one under a chosen ID."""

import copy
from typing import Any, cast

from cryptography.hazmat.primitives import serialization
from moto.cognitoidp.models import cognitoidp_backends
from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.dynamodb.models import dynamodb_backends
from moto.kms.models import kms_backends
from moto.s3.models import FakeKey, s3_backends
from moto.secretsmanager.models import FakeSecret, secretsmanager_backends

from wicketgate_cli.local.aws_clients import REGION
from wicketgate_cli.local.kept import Item, KeptAgent, KeptKey, KeptSecret

_SYMMETRIC = ("SYMMETRIC_DEFAULT", "HMAC_256")


def _backend_of(backends: Any, arn: str) -> Any:
    region, account = arn.split(":")[3:5]
    return backends[account][region]


def _key_id(arn: str) -> str:
    return arn.rpartition("/")[2]


def read_table(name: str) -> list[Item]:
    items = dynamodb_backends[DEFAULT_ACCOUNT_ID][REGION].tables[name].all_items()
    return [{name: _as_sent(value) for name, value in item.attrs.items()} for item in items]


def _as_sent(attribute: Any) -> dict[str, Any]:
    """moto's own `to_json` drops the types inside lists and maps."""
    match attribute.type:
        case "M":
            return {"M": {name: _as_sent(value) for name, value in attribute.value.items()}}
        case "L":
            return {"L": [_as_sent(value) for value in attribute.value]}
    return copy.deepcopy(dict(attribute.to_json()))


def restore_table(name: str, items: list[Item]) -> None:
    for item in items:
        dynamodb_backends[DEFAULT_ACCOUNT_ID][REGION].put_item(name, copy.deepcopy(item))


def read_bucket(name: str) -> dict[str, bytes]:
    """The latest version of each object that is not deleted."""
    objects = s3_backends[DEFAULT_ACCOUNT_ID]["aws"].buckets[name].keys
    return {key: latest.value for key, latest in objects.items() if isinstance(latest, FakeKey)}


def restore_bucket(name: str, objects: dict[str, bytes]) -> None:
    for key, content in objects.items():
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(name, key, content)


def moto_key(arn: str) -> Any:
    return _backend_of(kms_backends, arn).keys[_key_id(arn)]


def read_key(arn: str) -> KeptKey:
    key = moto_key(arn)
    if key.key_spec in _SYMMETRIC:
        return KeptKey(arn=arn, spec=key.key_spec, material=key.key_material)
    form = serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return KeptKey(arn=arn, spec=key.key_spec, material=key.private_key.private_key.private_bytes(*form))


def restore_key(new_arn: str, kept: KeptKey) -> None:
    """Turns a new key into the kept one, ARN and all, since ciphertexts and seals name their key."""
    keys = _backend_of(kms_backends, new_arn).keys
    key = keys.pop(_key_id(new_arn))
    key.arn, key.id = kept.arn, _key_id(kept.arn)
    if kept.spec in _SYMMETRIC:
        key.key_material = kept.material
    else:
        key.private_key.private_key = serialization.load_der_private_key(kept.material, None)
    keys[key.id] = key


def read_secrets() -> dict[str, KeptSecret]:
    backends = [backend for account in secretsmanager_backends.values() for backend in account.values()]
    return {
        secret.arn: KeptSecret(
            name=secret.name,
            versions=cast(Any, secret.versions),
            current_version=secret.default_version_id,
            deleted_at=secret.deleted_date,
        )
        for backend in backends
        for secret in backend.secrets.values()
        if isinstance(secret, FakeSecret)
    }


def restore_secret(arn: str, kept: KeptSecret) -> None:
    backend = _backend_of(secretsmanager_backends, arn)
    secret, _ = backend._add_secret(kept.name)
    secret.arn, secret.versions = arn, kept.model_dump()["versions"]
    secret.default_version_id, secret.deleted_date = kept.current_version, kept.deleted_at


def restore_agent(pool: str, new_client_id: str, kept: KeptAgent) -> None:
    clients = cognitoidp_backends[DEFAULT_ACCOUNT_ID][REGION].user_pools[pool].clients
    client = clients[kept.client_id] = clients.pop(new_client_id)
    client.id, client.secret = kept.client_id, kept.client_secret
