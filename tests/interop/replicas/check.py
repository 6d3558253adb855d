"""Calls two replicas through nginx with the Python SDK: check.py ORIGIN ACCESS_LOG."""

import asyncio
import sys
from pathlib import Path

from mcp import Client, types
from mcp.client.sse import sse_client

ORIGIN, ACCESS_LOG = sys.argv[1:]
TWO_ROUNDS = "test_input_required_result_multi_round"


async def elicit(_context, params):
    field = next(iter(params.requested_schema["properties"]))
    return types.ElicitResult(action="accept", content={field: {"name": "Zoë", "color": "green"}[field]})


async def check_rounds(client):
    result = await client.call_tool(TWO_ROUNDS, {})
    assert result.content[0].text == "Zoë likes green", result


async def check_progress(client):
    """The tool never ends, so its progress can only come unbuffered."""
    arrived = asyncio.Event()

    async def note(*_):
        arrived.set()

    call = asyncio.create_task(client.call_tool("until_cancelled", {}, progress_callback=note))
    await asyncio.wait_for(arrived.wait(), 30)
    assert not call.done()
    call.cancel()


async def main():
    async with Client(f"{ORIGIN}/team/tools/mcp", elicitation_callback=elicit) as client:
        assert client.protocol_version == "2026-07-28"
        await client.list_tools()
        await check_rounds(client)
        for _ in range(2):
            await check_progress(client)
        print("ok    progress arrives through nginx while its call runs")

    async with Client(sse_client(f"{ORIGIN}/legacy/tools/sse"), mode="legacy", elicitation_callback=elicit) as client:
        await check_rounds(client)
        await check_progress(client)
        print("ok    legacy HTTP+SSE works under a prefix")

    replicas = [line.split()[0] for line in Path(ACCESS_LOG).read_text().splitlines() if line.endswith(TWO_ROUNDS)]
    assert len(replicas) == 3 and replicas[0] != replicas[1] != replicas[2], replicas
    print("ok    two input rounds finish, with each request on the other replica")


asyncio.run(main())
