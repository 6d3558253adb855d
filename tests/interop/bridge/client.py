"""Uses server-everything or server.py with the Python SDK: client.py REVISION NAME CHECKS (URL | COMMAND...)."""

import asyncio
import logging
import sys
import warnings

import mcp
from mcp import StdioServerParameters, types

REVISION, NAME, CHECKS, *SERVER = sys.argv[1:]
IS_STATELESS = REVISION >= "2026"
WATCHED = "demo://resource/dynamic/text/2"
complaints = []
log_lines: asyncio.Queue[str] = asyncio.Queue()
updates: asyncio.Queue[str] = asyncio.Queue()


class Complaints(logging.Handler):
    """The SDK logs what it cannot parse and carries on, which must not pass for success."""

    def emit(self, record):
        complaints.append(record.getMessage())


async def on_elicitation(_context, params):
    assert params.message.startswith("Please provide inputs"), params
    return types.ElicitResult(action="accept", content={"name": "Zoë"})


async def on_sampling(_context, params):
    answer = types.TextContent(type="text", text=params.messages[0].content.text.upper())
    return types.CreateMessageResult(role="assistant", model="test", content=answer)


async def on_roots(_context):
    return types.ListRootsResult(roots=[types.Root(uri="file:///home/zoe/notes")])


async def on_log(params):
    log_lines.put_nowait(params.data if isinstance(params.data, str) else params.data["msg"])


async def on_message(message):
    if isinstance(message, types.ResourceUpdatedNotification):
        updates.put_nowait(str(message.params.uri))


async def expect(client, tool, arguments, words, **options):
    result = await client.call_tool(tool, arguments, **options)
    assert not result.is_error and any(words in block.text for block in result.content), result


async def tools(client):
    assert client.server_info.name == NAME, client.server_info
    listed = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert listed["get-sum"].input_schema["required"] == ["a", "b"], listed
    await expect(client, "get-sum", {"a": 2**53 - 2, "b": 1}, "is 9007199254740991.")
    assert (await client.call_tool("get-sum", {"a": "two", "b": 1})).is_error


async def big_number(client):
    await expect(client, "get-sum", {"a": 2**53 + 1, "b": 0}, "is 9007199254740993.")
    result = await client.call_tool("get-successor", {"n": 2**53})
    assert result.structured_content == {"n": 9007199254740993}, result


async def resources(client):
    listed = [str(resource.uri) for resource in (await client.list_resources()).resources]
    assert "demo://resource/static/document/features.md" in listed, listed
    templates = [template.uri_template for template in (await client.list_resource_templates()).resource_templates]
    assert "demo://resource/dynamic/text/{resourceId}" in templates, templates
    link = (await client.call_tool("get-resource-links", {"count": 2})).content[-1]
    assert (link.type, str(link.uri)) == ("resource_link", WATCHED), link
    contents = (await client.read_resource(str(link.uri))).contents
    assert contents[0].text.startswith("Resource 2: This is a plaintext resource"), contents


async def prompts(client):
    assert "completable-prompt" in [prompt.name for prompt in (await client.list_prompts()).prompts]
    prompt = await client.get_prompt("completable-prompt", {"department": "Sales", "name": "Eve"})
    assert prompt.messages[0].content.text == "Please promote Eve to the head of the Sales team.", prompt


async def completion(client):
    reference = types.PromptReference(type="ref/prompt", name="completable-prompt")
    result = await client.complete(reference, {"name": "name", "value": "E"}, {"department": "Sales"})
    assert result.completion.values == ["Eve"], result


async def progress(client):
    seen = []

    async def note(done, total, _message):
        seen.append((done, total))

    arguments = {"duration": 0.3, "steps": 3}
    await expect(client, "trigger-long-running-operation", arguments, "completed", progress_callback=note)
    assert seen == [(1, 3), (2, 3), (3, 3)], seen


async def logs(client):
    if not IS_STATELESS:
        await client.set_logging_level("debug")
    await client.call_tool("toggle-simulated-logging", {})
    while not (await log_lines.get()).split(" - ")[0].endswith(("level message", "level-message")):
        pass


async def subscriptions(client):
    if IS_STATELESS:
        async with client.listen(resource_subscriptions=[WATCHED]) as changes:
            await client.call_tool("toggle-subscriber-updates", {})
            assert (await anext(aiter(changes))).uri == WATCHED
    else:
        await client.subscribe_resource(WATCHED)
        await client.call_tool("toggle-subscriber-updates", {})
        assert await updates.get() == WATCHED


async def elicitation(client):
    await expect(client, "trigger-elicitation-request", {}, "Zoë")


async def sampling(client):
    await expect(client, "trigger-sampling-request", {"prompt": "say this aloud"}, "SAY THIS ALOUD")


async def roots(client):
    await expect(client, "get-roots-list", {}, "file:///home/zoe/notes")


async def main():
    is_url = SERVER[0].startswith("http://")
    async with mcp.Client(
        SERVER[0] if is_url else StdioServerParameters(command=SERVER[0], args=SERVER[1:]),
        mode="auto" if IS_STATELESS else "legacy",
        elicitation_callback=on_elicitation,
        sampling_callback=on_sampling,
        list_roots_callback=on_roots,
        logging_callback=on_log,
        log_level="debug",
        message_handler=on_message,
    ) as client:
        assert client.protocol_version == REVISION, client.protocol_version
        for check in CHECKS.split():
            print("checking", check, flush=True)
            await asyncio.wait_for(globals()[check](client), 30)
        assert not complaints, complaints


warnings.simplefilter("ignore", mcp.MCPDeprecationWarning)
logging.getLogger().addHandler(Complaints(logging.WARNING))
asyncio.run(main())
