"""Uses sessions through a balancer with the Python SDK: sdk.py fixture|ragflow ORIGIN."""

import asyncio
import sys
from typing import Any

from mcp import Client, types
from mcp.client.sse import sse_client

SERVER, ORIGIN = sys.argv[1:]


async def elicit(_context: Any, params: Any) -> types.ElicitResult:
    field = next(iter(params.requested_schema["properties"]))
    return types.ElicitResult(action="accept", content={field: {"name": "Zoë", "color": "green"}[field]})


async def check_fixture(name: str, transport: Any) -> None:
    changes: asyncio.Queue[Any] = asyncio.Queue()

    async def note(message: Any) -> None:
        if getattr(message, "method", None) == "notifications/prompts/list_changed":
            changes.put_nowait(message)

    async with Client(transport, mode="legacy", elicitation_callback=elicit, message_handler=note) as client:
        assert client.protocol_version == "2025-11-25"
        # An odd number of requests in each turn, so that each kind comes to both replicas.
        for _ in range(4):
            result = await client.call_tool("test_input_required_result_multi_round", {})
            assert result.content[0].text == "Zoë likes green", result
            await client.call_tool("test_trigger_prompt_change", {})
            await asyncio.wait_for(changes.get(), 30)
            await client.list_prompts()
        for _ in range(2):
            result = await client.call_tool("test_reconnection", {})
            assert result.content[0].text.startswith("Done after"), result
        assert changes.empty()
    print(f"ok    {name}: questions, notifications and resumption with no sticky routing")


async def main() -> None:
    if SERVER == "fixture":
        await check_fixture("a session of 2025-11-25", f"{ORIGIN}/mcp")
        await check_fixture("HTTP+SSE", sse_client(f"{ORIGIN}/sse"))
        return
    async with Client(sse_client(f"{ORIGIN}/sse", {"Authorization": "Bearer key"}), mode="legacy") as client:
        for _ in range(6):
            result = await client.call_tool("ragflow_retrieval", {"question": "?"})
            assert result.is_error and "RAGFlow" in result.content[0].text, result
    print("ok    ragflow-mcp-server: /sse with no sticky routing")


asyncio.run(main())
