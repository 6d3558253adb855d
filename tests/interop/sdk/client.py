"""Calls the fixture server with whichever Python SDK is installed: client.py REVISION TRANSPORT SERVER."""

import asyncio
import contextlib
import logging
import sys
from importlib.metadata import version

import mcp
from mcp import StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client

REVISION, TRANSPORT, SERVER = sys.argv[1:]
complaints = []


class Complaints(logging.Handler):
    """The SDKs log what they cannot parse and carry on, which must not pass for success."""

    def emit(self, record):
        complaints.append(record.getMessage())


def wire(model):
    return model.model_dump(by_alias=True, mode="json", exclude_none=True)


async def elicit(_context, params):
    field = next(iter(wire(params)["requestedSchema"]["properties"]))
    return types.ElicitResult(action="accept", content={field: {"name": "Zoë", "color": "green"}[field]})


async def sample(_context, _params):
    return types.CreateMessageResult(role="assistant", model="test", content=types.TextContent(type="text", text="Paris"))


def transport():
    if TRANSPORT == "stdio":
        return stdio_client(StdioServerParameters(command=SERVER))
    if TRANSPORT == "sse":
        return sse_client(SERVER)
    from mcp.client import streamable_http

    return (getattr(streamable_http, "streamable_http_client", None) or streamable_http.streamablehttp_client)(SERVER)


@contextlib.asynccontextmanager
async def connect():
    callbacks = {}
    if REVISION >= "2025-03-26":
        callbacks["sampling_callback"] = sample
    if REVISION >= "2025-06-18":
        callbacks["elicitation_callback"] = elicit
    if version("mcp").startswith("2."):
        async with mcp.Client(transport(), mode="auto" if REVISION >= "2026" else "legacy", **callbacks) as client:
            yield client, client.protocol_version
    else:
        async with transport() as streams, mcp.ClientSession(*streams[:2], **callbacks) as session:
            yield session, (await session.initialize()).protocolVersion


async def main():
    async with connect() as (client, revision):
        assert revision == REVISION, revision

        async def call(name, arguments=None, **options):
            return wire(await client.call_tool(name, arguments or {}, **options))

        async def text(name, arguments=None, **options):
            result = await call(name, arguments, **options)
            assert not result.get("isError"), result
            return result["content"][0]["text"]

        assert "add" in [tool.name for tool in (await client.list_tools()).tools]
        total = await call("add", {"a": 2, "b": 3})
        assert total["content"][0]["text"] == '{"sum":5}', total
        assert total.get("structuredContent") == ({"sum": 5} if REVISION >= "2025-06-18" else None), total
        wrong = await call("add", {"a": "two", "b": 3})
        assert wrong["isError"] and "a: invalid type" in wrong["content"][0]["text"], wrong
        assert await text("test_custom_header", {"region": " 世界 "}) == " 世界 "
        sound = (await call("test_audio_content"))["content"][0]
        assert sound["type"] == ("audio" if REVISION >= "2025-03-26" else "text"), sound
        record = wire(await client.read_resource("test://template/7/data"))
        assert "Data for ID: 7" in record["contents"][0]["text"], record
        prompt = wire(await client.get_prompt("test_prompt_with_arguments", {"arg1": "x", "arg2": "y"}))
        assert "arg2='y'" in prompt["messages"][0]["content"]["text"], prompt

        if REVISION >= "2025-03-26":
            seen = []

            async def note(progress, _total, _message):
                seen.append(progress)

            await text("test_tool_with_progress", progress_callback=note)
            assert seen == [0, 50, 100], seen
            assert await text("test_sampling", {"prompt": "?"}) == "LLM response: Paris"
            assert "closed" in await text("test_reconnection")
        if REVISION >= "2025-06-18":
            assert await text("test_input_required_result_multi_round") == "Zoë likes green"
        assert not complaints, complaints


logging.getLogger().addHandler(Complaints(logging.WARNING))
asyncio.run(main())
