"""Reads the log where it is stored. Nothing that comes from here has been checked."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from wicketgate.audit import hours, records
from wicketgate.audit.seals import PublicKey
from wicketgate.clients import QUICK, Clients, Timeouts
from wicketgate.errors import aws_error_code
from wicketgate.settings import Settings
from wicketgate.tables import Table

LOOK_BACK_HOURS = 7 * 24
_HIGHEST = 10**12 - 1
_SEAL_KEY = re.compile(r"seals/([0-9]{12})\.json")


class Item(NamedTuple):
    sk: str
    body: str
    hash: str


class Source(Protocol):
    """A deployment, or an export of one."""

    def newest_number(self) -> int:
        """0 if there is no seal."""

    def is_hidden(self, number: int) -> bool:
        """Whether this seal lies under a delete marker."""

    def seals(self, numbers: Sequence[int]) -> list[str | None]: ...

    def closing_hint(self, hour: str) -> int | None:
        """The number of the seal that is said to close this hour."""

    def chains(self, hour: str) -> list[str]: ...

    def items(self, chain: str) -> Iterator[Item]: ...


def seal_key(number: int) -> str:
    # Counted downwards, because S3 lists in ascending order only and the newest must come first.
    return f"seals/{_HIGHEST - number:012d}.json"


def hint_key(hour: str) -> str:
    return f"hours/{hour}"


def earliest_hour(source: Source, latest: str) -> str:
    """Where a log without a seal begins. The table has no index of hours, so this stops after a silent week."""
    earliest = hour = latest
    while hour > hours.shifted(earliest, -LOOK_BACK_HOURS):
        hour = hours.shifted(hour, -1)
        if source.chains(hour):
            earliest = hour
    return earliest


class Store:
    def __init__(self, settings: Settings, clients: Clients, timeouts: Timeouts = QUICK) -> None:
        self.table = settings.resources["audit_log"]
        self.bucket = settings.resources["audit_seals"]
        self.key_id = settings.resources["seal_key"]
        self._log = Table(clients, self.table, timeouts)
        self._clients = clients
        self._timeouts = timeouts

    @cached_property
    def public_key(self) -> PublicKey:
        return PublicKey(self._clients.aws("kms", self._timeouts).get_public_key(KeyId=self.key_id)["PublicKey"])

    @property
    def _s3(self) -> Any:
        return self._clients.aws("s3", self._timeouts)

    def newest_number(self) -> int:
        request: dict[str, Any] = {"Bucket": self.bucket, "Prefix": "seals/", "MaxKeys": 1}
        while True:
            page = self._s3.list_objects_v2(**request)
            for listed in page.get("Contents", ()):
                if match := _SEAL_KEY.fullmatch(listed["Key"]):
                    return _HIGHEST - int(match[1])
            if not page.get("IsTruncated"):
                return 0
            request |= {"ContinuationToken": page["NextContinuationToken"], "MaxKeys": 1000}

    def is_hidden(self, number: int) -> bool:
        try:
            self._s3.head_object(Bucket=self.bucket, Key=seal_key(number))
        except Exception as error:
            if aws_error_code(error) not in ("404", "NoSuchKey"):
                raise
            headers = error.response["ResponseMetadata"]["HTTPHeaders"]  # type: ignore[attr-defined]
            return bool(headers.get("x-amz-delete-marker") == "true")
        return False

    def seals(self, numbers: Sequence[int]) -> list[str | None]:
        if len(numbers) < 2:
            return [self._text(seal_key(number)) for number in numbers]
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(self._text, map(seal_key, numbers)))

    def closing_hint(self, hour: str) -> int | None:
        text = self._text(hint_key(hour)) or ""
        return int(text) if re.fullmatch(r"[0-9]{1,12}", text) else None

    def _text(self, key: str) -> str | None:
        try:
            content: bytes = self._s3.get_object(Bucket=self.bucket, Key=key)["Body"].read()
        except Exception as error:
            if aws_error_code(error) == "NoSuchKey":
                return None
            raise
        return content.decode(errors="replace")

    def chains(self, hour: str) -> list[str]:
        return [listing["sk"] for listing in self._log.query(records.hour_key(hour))]

    def items(self, chain: str, first: int = 0) -> Iterator[Item]:
        for stored in self._log.query(records.chain_key(chain), records.sequence_key(first) if first else ""):
            yield Item(stored["sk"], _text_or_nothing(stored.get("body")), _text_or_nothing(stored.get("hash")))


def _text_or_nothing(value: object) -> str:
    """Whoever tampers with the table can leave an attribute out, or give it another type."""
    return value if isinstance(value, str) else ""
