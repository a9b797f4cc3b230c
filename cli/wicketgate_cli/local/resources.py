"""The moto counterparts of a config's resources, filled with what was kept of them."""

from collections.abc import Iterable

from wicketgate.clients import Clients
from wicketgate.manifest import Bucket, Key, Resource, Secret, Table
from wicketgate_cli.local import moto_data
from wicketgate_cli.local.aws import MOTO_LOCK, create_resource
from wicketgate_cli.local.call_log import log_line
from wicketgate_cli.local.kept import Kept


class DamagedData(Exception):
    """Kept data has the right shape, but cannot be put back."""


def open_resources(clients: Clients, resources: Iterable[Resource], kept: Kept) -> dict[str, str]:
    """What `Settings.resources` holds for each."""
    values = {
        resource.name: kept.secret_arns.get(resource.name) or create_resource(clients, resource)
        for resource in resources
    }
    try:
        with MOTO_LOCK:
            _restore(values, kept)
    except Exception as error:
        # Its text is left out, since it may quote a secret.
        raise DamagedData(f"its data cannot be restored: {type(error).__name__}") from None
    for name, value in values.items():
        log_line(resource=name, value=value)
    return values


def _restore(values: dict[str, str], kept: Kept) -> None:
    for arn, secret in kept.secrets.items():
        moto_data.restore_secret(arn, secret)
    for name, value in values.items():
        moto_data.restore_table(value, kept.tables.get(name, []))
        moto_data.restore_bucket(value, kept.buckets.get(name, {}))
        if key := kept.keys.get(name):
            moto_data.restore_key(value, key)
            values[name] = key.arn


def read_resources(resources: Iterable[Resource], values: dict[str, str], into: Kept) -> None:
    """All at one instant, so that no seal is kept without the records that it covers."""
    with MOTO_LOCK:
        into.secrets = moto_data.read_secrets()
        for resource in resources:
            name, value = resource.name, values[resource.name]
            match resource:
                case Table():
                    into.tables = into.tables | {name: moto_data.read_table(value)}
                case Bucket():
                    into.buckets = into.buckets | {name: moto_data.read_bucket(value)}
                case Key():
                    into.keys = into.keys | {name: moto_data.read_key(value)}
                case Secret():
                    into.secret_arns = into.secret_arns | {name: value}
