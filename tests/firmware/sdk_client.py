"""Uses the board through the official Python SDK: sdk_client.py REVISION (URL | COMMAND...)"""

import asyncio
import sys

import mcp

REVISION, PROGRAM, *ARGUMENTS = sys.argv[1:]


async def main():
    process = mcp.StdioServerParameters(command=PROGRAM, args=ARGUMENTS)
    transport = PROGRAM if PROGRAM.startswith("http://") else mcp.stdio_client(process)
    async with mcp.Client(transport, mode="auto" if REVISION >= "2026" else "legacy") as client:
        assert client.protocol_version == REVISION, client.protocol_version
        assert [tool.name for tool in (await client.list_tools()).tools] == ["count", "status"]
        before = (await client.call_tool("status", {})).structured_content
        counted = await client.call_tool("count", {"by": 7})
        assert counted.content[0].text == str(before["counter"] + 7), counted
        wrong = await client.call_tool("count", {"by": "seven"})
        assert wrong.is_error and "invalid type" in wrong.content[0].text, wrong


asyncio.run(main())
