"""How many other MCP servers a stack can hold."""

import json
from pathlib import Path

import pytest

from tests.servers.scripted import VERSION, tool
from tests.support.everything import SCOPES
from tests.support.templates import ROOT, Synthesized, complete_config, new_app
from wicketgate.config.base import LocalFile
from wicketgate.errors import OperatorError
from wicketgate_infra.bundling import DEFAULT_CACHE
from wicketgate_servers.config import LOCK_FILE

TOOLS = [f"{verb}_a_thing_of_kind_{number}" for verb in ("get", "set") for number in range(13)][:25]
OWN_ISSUER = {
    "cognito.enabled": False,
    "issuers": {"company": {"url": "https://id.example.com"}},
    "console": {"issuer": "company", "client_id": "console", "approver_group": "approvers"},
}
# CloudFormation's quotas, for a template that is read from S3.
MOST_TEMPLATE_BYTES, MOST_RESOURCES, MOST_OUTPUTS = 1_000_000, 500, 200


def synthesize(folder, servers, settings):
    app = new_app(folder)
    from wicketgate_infra.stack import WicketgateStack

    definitions = {name: tool(name, "A long description. " * 50, query={"type": "string"}) for name in TOOLS}
    pinned = {name: {"url": each["url"], "protocol": VERSION, "tools": definitions} for name, each in servers.items()}
    (lock := folder / LOCK_FILE).write_text(json.dumps({"version": 1, "servers": pinned}))
    config = complete_config({"servers": servers, "servers_lock": dict(LocalFile.at(lock)), "grants": []} | settings)
    stack = WicketgateStack(app, "Many", config=config, bundle_cache=ROOT / DEFAULT_CACHE)
    app.synth()
    return Synthesized(Path(app.outdir, stack.template_file))


def servers_of(count, **lists):
    return {f"s{number}": {"url": f"https://s{number}.example.com/mcp", **lists} for number in range(count)}


def test_the_pool_takes_fifty_scopes_and_synth_refuses_one_more(tmp_path_factory):
    room = 50 - len(("openid", *SCOPES))

    full = synthesize(tmp_path_factory.mktemp("full"), servers_of(room, read=TOOLS[:1]), {})

    assert len(full.resource("pool_client")["Properties"]["AllowedOAuthScopes"]) == 50
    with pytest.raises(OperatorError, match=r"allows 50 scopes, and this config needs 51.*enabled = false"):
        synthesize(tmp_path_factory.mktemp("over"), servers_of(room + 1, read=TOOLS[:1]), {})


def test_without_the_pool_twenty_servers_with_500_tools_fit_in_a_template(tmp_path):
    servers = servers_of(20, read=TOOLS[:13], write=TOOLS[13:])
    grants = [{"issuer": "company", "group": name, "scopes": [f"{name}:read", f"{name}:write"]} for name in servers]
    assert 2 * len(servers) + len(SCOPES) > 50

    many = synthesize(tmp_path, servers, OWN_ISSUER | {"grants": grants})

    assert not many.all("Cognito::UserPool")
    assert many.path.stat().st_size < MOST_TEMPLATE_BYTES
    assert len(many.template["Resources"]) <= MOST_RESOURCES and len(many.template["Outputs"]) <= MOST_OUTPUTS
    assert "A long description" not in many.path.read_text()
