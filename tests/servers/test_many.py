"""Twenty servers with 500 tools, under a company's own issuer."""

import json
import time

import pytest

from tests.servers.project import Project
from tests.servers.scripted import ScriptedServer, tool
from tests.support.agent import Agent
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.local.signer import Signer, new_private_key
from wicketgate_cli.local.stack import LocalStack

COMPANY = Signer("https://id.example.com", "wicketgate", [], [], new_private_key())
TOOLS = [tool(f"{kind}_{number}", query={"type": "string"}) for kind in ("get", "set") for number in range(13)][:25]


@pytest.fixture(scope="module")
def url():
    with serve_wsgi(ScriptedServer(*TOOLS)) as base:
        yield f"{base}/mcp"


def visit(folder, url, count):
    """What a member of one team is listed, and what connecting and a call then ask of AWS."""
    servers = {f"s{number}": {"url": url, "read": ["get_*"], "write": ["set_*"]} for number in range(count)}
    grants = [{"issuer": "company", "group": name, "scopes": [f"{name}:read", f"{name}:write"]} for name in servers]
    issuer = {"url": COMPANY.url, "audiences": ["wicketgate"], "jwks": json.dumps(COMPANY.jwks)}
    project = Project(folder).write(servers, grants=grants, issuers={"company": issuer}, cognito={"enabled": False})
    assert f"with {count * len(TOOLS)} tools" in project.pin()

    now, asked = int(time.time()), []
    claims = {"iss": COMPANY.url, "aud": "wicketgate", "sub": "bo", "iat": now, "exp": now + 600}
    token = COMPANY.sign(claims | {"scope": "s0:read s1:read", "groups": ["s0"]})
    with LocalStack(project.config) as stack:
        stack.aws.interceptor = lambda request, serve: asked.append(request.operation) or serve()
        with Agent(stack.url, token) as agent:
            names = [each.name for each in agent.tools()]
            connecting = list(asked)
            assert agent.result("s0_get_1", {"query": "a"}).content[0].text == "done"
    return names, connecting, sorted(asked)


def test_a_caller_is_listed_only_its_own_and_costs_no_more_than_with_one_server(url, tmp_path_factory):
    names, connecting, calling = visit(tmp_path_factory.mktemp("many"), url, 20)
    assert names == sorted(f"s0_get_{number}" for number in range(13))
    assert connecting == [] and "Invoke" in calling
    assert (names, connecting, calling) == visit(tmp_path_factory.mktemp("one"), url, 1)
