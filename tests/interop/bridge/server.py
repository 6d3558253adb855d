"""A FastMCP server with the names and answers of server-everything. It serves HTTP if PORT is set, or else stdio."""

import asyncio
import os

import mcp_types as types
from fastmcp import Context, FastMCP

WATCHED = "demo://resource/dynamic/text/2"
server = FastMCP("fastmcp-everything")


async def ask(context, request):
    """The client's answer as JSON text, or in 2026-07-28 first the result that asks for it."""
    if context.request_context.protocol_version < "2026":
        kind = {
            "elicitation/create": types.ElicitResult,
            "sampling/createMessage": types.CreateMessageResult,
            "roots/list": types.ListRootsResult,
        }[request.method]
        return (await context.session.send_request(request, kind)).model_dump_json()
    if context.input_responses is None:
        return types.InputRequiredResult(input_requests={"question": request})
    return context.input_responses["question"].model_dump_json()


@server.tool(name="get-sum")
def get_sum(a: int, b: int):
    return types.TextContent(type="text", text=f"The sum of {a} and {b} is {a + b}.")


@server.tool(name="get-successor")
def get_successor(n: int) -> dict[str, int]:
    return {"n": n + 1}


@server.tool(name="get-resource-links")
def get_resource_links(count: int):
    return [types.ResourceLink(type="resource_link", uri=WATCHED, name="Text Resource 2")] * count


@server.tool(name="trigger-long-running-operation")
async def operate(duration: float, steps: int, context: Context):
    for step in range(1, steps + 1):
        await context.report_progress(step, steps)
        await asyncio.sleep(duration / steps)
    return "Long running operation completed."


@server.tool(name="toggle-simulated-logging")
async def log(context: Context):
    await context.info("Info-level message")
    return "Logged."


@server.tool(name="toggle-subscriber-updates")
async def update():
    await server.notify_resource_updated(WATCHED)
    return "Updated."


@server.tool(name="trigger-elicitation-request")
async def elicit(context: Context):
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    params = types.ElicitRequestFormParams(message="Please provide inputs", requested_schema=schema)
    return await ask(context, types.ElicitRequest(params=params))


@server.tool(name="trigger-sampling-request")
async def sample(prompt: str, context: Context):
    message = types.SamplingMessage(role="user", content=types.TextContent(type="text", text=prompt))
    params = types.CreateMessageRequestParams(messages=[message], max_tokens=100)
    return await ask(context, types.CreateMessageRequest(params=params))


@server.tool(name="get-roots-list")
async def roots(context: Context):
    return await ask(context, types.ListRootsRequest())


@server.resource("demo://resource/static/document/features.md")
def features() -> str:
    return "# Features"


@server.resource("demo://resource/dynamic/text/{resourceId}")
def text(resourceId: int) -> str:
    return f"Resource {resourceId}: This is a plaintext resource"


@server.prompt(name="completable-prompt")
def promote(department: str, name: str) -> str:
    return f"Please promote {name} to the head of the {department} team."


@server.completion
def complete(_reference, argument, context):
    team = {"Sales": ["David", "Eve", "Frank"]}[context.arguments["department"]]
    return [name for name in team if name.startswith(argument.value)]


# The banner would look for a newer release.
if port := os.environ.get("PORT"):
    server.run("http", host="127.0.0.1", port=int(port), show_banner=False)
else:
    server.run("stdio", show_banner=False)
