"""Both protocol eras, and one call that changes nothing in each family."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from wicketgate.manifest import Manifest, Probe
from wicketgate_cli.doctor.findings import Broken, Finding, Visitor, checked, json_object

_MODERN, _HANDSHAKE = "2026-07-28", "2025-11-25"
_TOKEN_FIXES = {
    "expired": "Get a new token.",
    "wrong_audience": (
        "Have the issuer put the MCP URL in aud, or list the token's audience in that issuer's audiences."
    ),
    "unknown_issuer": "Set that issuer's url to the token's iss, exactly, with any trailing slash.",
    "not_an_access_token": "Send the access token, and ask for at least one scope when you sign in.",
    "not_a_jwt": "Have the issuer sign its access tokens as JWTs, and copy the whole token.",
}
_CODE_FIXES = {
    "SUSPENDED": "See `wicketgate suspensions`.",
    "NOT_CONFIGURED": "Run the command that it names.",
    "AUDIT_UNAVAILABLE": "The audit table cannot be written. Read the front's log group.",
}


def examine(visitor: Visitor, token: str, families: Sequence[Manifest]) -> Iterator[Finding]:
    ask = partial(_ask, visitor, token)
    names: dict[str, set[str]] = {}

    def check_era(version: str) -> str:
        if version == _HANDSHAKE:
            hello = ask(
                version,
                "initialize",
                protocolVersion=version,
                capabilities={},
                clientInfo={"name": "doctor", "version": "1"},
            )
            if hello.get("protocolVersion") != version:
                raise Broken(
                    "The handshake settled on another version.", "Let any proxy pass the body through unchanged."
                )
        names[version] = {tool["name"] for tool in ask(version, "tools/list").get("tools", ())}
        if not names[version]:
            raise Broken(
                "The token is valid but allows no tool.",
                "Run `wicketgate explain` to see which grant or scope is missing.",
            )
        return f"{len(names[version])} tools."

    for version in (_HANDSHAKE, _MODERN):
        yield checked(f"Protocol {version}", partial(check_era, version))
    for version in list(names)[:1]:
        for family, probe in ((family.name, family.probe) for family in families if family.probe):
            if probe.tool in names[version]:
                yield checked(f"Family {family}", partial(_check_call, partial(ask, version), family, probe))
            else:
                yield Finding(
                    "skip", f"Family {family}", f"{probe.tool} is not deployed, or not allowed for this token."
                )


def _check_call(ask: Any, family: str, probe: Probe) -> str:
    result = ask("tools/call", name=probe.tool, arguments=dict(probe.arguments))
    if result.get("isError"):
        text = result["content"][0]["text"]
        raise Broken(text, _CODE_FIXES.get(text.partition(":")[0], f"Read the log group of the {family} function."))
    if fault := probe.fault(result.get("structuredContent", {})):
        raise Broken(*fault)
    return f"{probe.tool} answers."


def _ask(visitor: Visitor, token: str, version: str, method: str, **params: Any) -> dict[str, Any]:
    if not token.isascii() or not token.isprintable():
        raise Broken("The token holds characters that no token has.", "Copy it again, as one line.")
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json", "MCP-Protocol-Version": version}
    if version == _MODERN:
        headers |= {"Mcp-Method": method} | ({"Mcp-Name": params["name"]} if "name" in params else {})
        prefix = "io.modelcontextprotocol/"
        params["_meta"] = {f"{prefix}protocolVersion": version, f"{prefix}clientCapabilities": {}}
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    reply = visitor.request("POST", visitor.url, headers=headers, json=message)
    document = json_object(reply)
    if isinstance(result := document.get("result"), dict):
        return result
    cause = str(document.get("error_description") or document.get("error") or "no explanation")
    if document.get("error") == "invalid_token":
        fix = _TOKEN_FIXES.get(str(document.get("reason")), "Compare it with [issuers].")
    else:
        fix = {
            400: "Let any proxy pass the Mcp-* and MCP-Protocol-Version headers on.",
            401: "Let any proxy pass the Authorization header on.",
            503: "Make sure that the issuer's keys can be fetched from the internet, or pin them with jwks.",
        }.get(reply.status_code, "Read the front's log group.")
    raise Broken(f"{method} gets {reply.status_code}: {cause}", fix)
