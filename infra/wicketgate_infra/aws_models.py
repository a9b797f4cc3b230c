"""Cuts botocore's descriptions of AWS down to what the functions use, since each cold start parses them."""

import gzip
import json
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any


def keep_only(services: Collection[str], site: Path) -> None:
    """`site` is a folder that botocore was installed into."""
    data = site / "botocore" / "data"
    for folder in list(data.iterdir()):
        if folder.is_dir() and folder.name not in services:
            shutil.rmtree(folder)
    endpoint_prefixes = {_slim_service(folder) for folder in data.iterdir() if folder.is_dir()}

    # Every client reads this whole table, which is otherwise over a megabyte.
    endpoints = json.loads((data / "endpoints.json").read_bytes())
    for partition in endpoints["partitions"]:
        partition["services"] = {name: at for name, at in partition["services"].items() if name in endpoint_prefixes}
    _write(data / "endpoints.json", endpoints)


def _slim_service(folder: Path) -> str:
    """Leaves the newest API version, uncompressed and without its prose. Returns the service's endpoint prefix."""
    *older, newest = sorted(folder.iterdir())
    for version in older:
        shutil.rmtree(version)
    (newest / "examples-1.json").unlink(missing_ok=True)
    for packed in newest.glob("*.json.gz"):
        _write(packed.with_suffix(""), json.loads(gzip.decompress(packed.read_bytes())))
        packed.unlink()
    model = json.loads((newest / "service-2.json").read_bytes(), object_hook=_without_prose)
    _write(newest / "service-2.json", model)
    return str(model["metadata"]["endpointPrefix"])


def _without_prose(node: dict[str, Any]) -> dict[str, Any]:
    # The key stays, since botocore insists on it in places. An API member of that name is an object, and is untouched.
    if isinstance(node.get("documentation"), str):
        node["documentation"] = ""
    return node


def _write(path: Path, document: Any) -> None:
    path.write_text(json.dumps(document, separators=(",", ":")), encoding="ascii")
