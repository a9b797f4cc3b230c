"""Prints what each SDK makes of a server's tools. It runs in their environment, and calls no model."""

import asyncio
import copy
import json
import os

from agents.mcp import MCPServerStreamableHttp, MCPUtil
from agents.tool_context import ToolContext
from google.genai._mcp_utils import mcp_to_gemini_tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_google_genai._function_utils import convert_to_genai_function_declarations


def of_gemini(tool):
    return tool.function_declarations[0].parameters.model_dump(mode="json", exclude_none=True)


def conversions(tool, strict):
    function = {"name": tool.name, "description": tool.description, "parameters": tool.inputSchema}
    return {
        "listed": tool.inputSchema,
        "is_strict": strict.strict_json_schema,
        "openai-agents": strict.params_json_schema,
        "google-genai": of_gemini(mcp_to_gemini_tool(tool)),
        "langchain-gemini": of_gemini(convert_to_genai_function_declarations([copy.deepcopy(function)])[0]),
        "langchain-openai": convert_to_openai_tool(function, strict=True)["function"]["parameters"],
    }


async def main():
    place = {"url": os.environ["URL"], "headers": {"Authorization": f"Bearer {os.environ['TOKEN']}"}}
    async with MCPServerStreamableHttp(place, client_session_timeout_seconds=60) as server:
        tools = await server.list_tools()
        strict = {tool.name: MCPUtil.to_function_tool(tool, server, convert_schemas_to_strict=True) for tool in tools}

        async def call(name, **given):
            """As a model in strict mode would: with every argument, and null for those that it has no use for."""
            text = json.dumps(dict.fromkeys(strict[name].params_json_schema["properties"]) | given)
            context = ToolContext(None, tool_name=name, tool_call_id="1", tool_arguments=text)
            return (await strict[name].on_invoke_tool(context, text))["text"]

        rows = [{"originId": name, "providerId": "sdk", "providerType": "t", "name": name} for name in ("aa", "bb")]
        await call("disco_add_replace_workloads", entities=rows)
        where = {"providerId": {"eq": "sdk"}, "not": {"or": [{"name": {"contains": "aa"}}]}}
        answers = {
            "query": await call("disco_query_workloads", filter=json.dumps(where)),
            "status": await call("vault_status"),
        }
    print(json.dumps({"tools": {tool.name: conversions(tool, strict[tool.name]) for tool in tools}, **answers}))


asyncio.run(main())
