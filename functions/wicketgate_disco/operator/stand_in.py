"""A stand-in Idira tenant that runs requests against the schema. Where Idira's behaviour is unknown, it guesses."""

import json
import secrets
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

import graphql
from flask import Flask, request
from flask.typing import ResponseReturnValue

from wicketgate.ids import timestamp
from wicketgate_disco.operator.schema import our_schema

Row = dict[str, Any]

LOGIN = {"client_id": "wicketgate@example.com", "client_secret": "stand-in password"}
_LARGEST_REQUEST_BYTES = 64_000
_KINDS = {"secrets": "Secrets", "workloads": "Workloads", "aiAgents": "AiAgents"}
_TIME_FIELDS = ("originUpdatedAt", "originCreatedAt", "updatedAt", "validityFrom", "validityTo")


@dataclass(frozen=True)
class Seen:
    path: str
    headers: dict[str, str]
    body: bytes


def _checked_by(check: Callable[[str], object]) -> Callable[[Any], Any]:
    def accept(value: Any) -> Any:
        check(value)
        return value

    return accept


def _instant(text: str) -> datetime:
    if (moment := datetime.fromisoformat(text)).tzinfo is None:
        raise ValueError("a time needs a zone")
    return moment


@lru_cache(maxsize=1)
def _schema() -> graphql.GraphQLSchema:
    schema = our_schema()
    for name, check in (("AWSJSON", json.loads), ("AWSDateTime", _instant)):
        setattr(schema.type_map[name], "coerce_input_value", _checked_by(check))  # noqa: B010 (a scalar's attribute)
    return schema


@lru_cache(maxsize=256)
def _parsed(text: str) -> tuple[graphql.DocumentNode, list[graphql.GraphQLError]]:
    document = graphql.parse(text)
    return document, graphql.validate(_schema(), document)


def matches(row: Row, where: Row | None) -> bool:
    return all(_holds(row, key, wanted) for key, wanted in (where or {}).items() if wanted is not None)


def _holds(row: Row, key: str, wanted: Any) -> bool:
    if key in ("and", "or"):
        return (all if key == "and" else any)(matches(row, member) for member in wanted)
    if key == "not":
        return not matches(row, wanted)
    value = row.get(key)
    return (
        value is not None
        and wanted.get("eq", value) == value
        and wanted.get("contains", "") in value
        and ("lt" not in wanted or _instant(value) < _instant(wanted["lt"]))
        and ("gt" not in wanted or _instant(value) > _instant(wanted["gt"]))
    )


def _sort_key(field: str, row: Row) -> tuple[bool, Any]:
    value = row.get(field)
    return value is not None, _instant(value) if value and field in _TIME_FIELDS else value or ""


class StandInIdira:
    def __init__(self) -> None:
        self.reset()
        self.lock = threading.Lock()
        self.app = Flask(__name__)
        self.app.before_request(self._watch)
        self.app.post("/oauth2/platformtoken")(self._issue_token)
        self.app.post("/api/graphql")(self._execute)
        self._resolvers: dict[str, Callable[..., Row]] = {}
        for key, plural in _KINDS.items():
            self._resolvers[key] = partial(self._query, key)
            self._resolvers[f"addReplaceExternal{plural}"] = partial(self._add_replace, key)
            self._resolvers[f"deleteExternal{plural}"] = partial(self._delete, key)

    def reset(self) -> None:
        self.rows: dict[str, dict[str, Row]] = {key: {} for key in _KINDS}
        """By kind and originId."""
        self.login = dict(LOGIN)
        self.tokens: set[str] = set()
        self.requests: list[Seen] = []
        self.may_query = True
        """False plays the Contributor role."""
        self.delete_spares_scanned = False
        self.validation_status = 200
        self.largest_page = 1000
        self.silently_dropped: set[str] = set()
        self.before: Callable[[Seen], ResponseReturnValue | None] = lambda seen: None
        """Sees each request first, and may delay it or answer in the tenant's place."""

    def settings(self, base_url: str) -> dict[str, str]:
        return {"graphql_url": f"{base_url}/api/graphql", "token_url": f"{base_url}/oauth2/platformtoken"}

    def copy_of_rows(self) -> dict[str, dict[str, Row]]:
        """Rows are replaced and never changed, so the copy may share them."""
        with self.lock:
            return {kind: dict(rows) for kind, rows in self.rows.items()}

    def put(self, kind: str, entity: Row) -> Row:
        known = self.rows[kind].get(entity["originId"], {})
        row = {"id": known.get("id", str(uuid.uuid4())), "dataSourceType": "EXTERNAL_API", "managedByCyberArk": False}
        self.rows[kind][entity["originId"]] = row = row | {"updatedAt": timestamp(time.time())} | entity
        return row

    def _watch(self) -> ResponseReturnValue | None:
        seen = Seen(request.path, {name.lower(): value for name, value in request.headers}, request.get_data())
        self.requests = [*self.requests[-999:], seen]
        return self.before(seen)

    def _issue_token(self) -> ResponseReturnValue:
        if request.form.to_dict() != self.login | {"grant_type": "client_credentials"}:
            return {"error": "invalid_client"}, 401
        self.tokens.add(token := secrets.token_urlsafe())
        return {"access_token": token, "token_type": "Bearer", "expires_in": 900}

    def _execute(self) -> ResponseReturnValue:
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return {"errors": [{"errorType": "UnauthorizedException", "message": "The token is not valid."}]}, 401
        if len(request.get_data()) > _LARGEST_REQUEST_BYTES:
            return {"errors": [{"message": "The request is larger than 64 KB."}]}, 413
        asked = request.get_json()
        if asked["query"].startswith("query") and not self.may_query:
            return {"message": "Forbidden"}, 403
        document, problems = _parsed(asked["query"])
        with self.lock:
            result = (
                graphql.ExecutionResult(None, problems)
                if problems
                else graphql.execute_sync(
                    _schema(),
                    document,
                    self._resolvers,
                    variable_values=asked["variables"],
                    operation_name=asked["operationName"],
                )
            )
        return dict(result.formatted), self.validation_status if result.data is None else 200

    def _query(self, kind: str, info: object, **given: Any) -> Row:
        rows = [row for row in self.rows[kind].values() if matches(row, given.get("filter"))]
        for entry in reversed(given.get("sort") or [{"id": "ASC"}]):
            ((field, order),) = entry.items()
            rows.sort(key=partial(_sort_key, field), reverse=order == "DESC")
        page = {"limit": 100, "offset": 0} | (given.get("pageInput") or {})
        return {"totalCount": len(rows), "items": rows[page["offset"] :][: min(page["limit"], self.largest_page)]}

    def _add_replace(self, kind: str, info: object, **given: Any) -> Row:
        stored = [self.put(kind, entity) for entity in given[kind] if entity["originId"] not in self.silently_dropped]
        return {kind: stored, f"totalProcessed{_KINDS[kind]}": len(stored)}

    def _delete(self, kind: str, info: object, **given: Any) -> Row:
        doomed = [
            origin
            for origin, row in self.rows[kind].items()
            if matches(row, given["filter"])
            and (row["dataSourceType"] == "EXTERNAL_API" or not self.delete_spares_scanned)
        ]
        for origin in doomed:
            del self.rows[kind][origin]
        return {"totalDeleted": len(doomed)}
