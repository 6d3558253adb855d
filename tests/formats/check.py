"""Judges the requests in a folder by each vendor's rules and by the types of its own SDK.

Usage: check.py FOLDER. A file is named SET-API.requests and holds a list of requests.
"""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import rules
from anthropic.types import MessageParam, ToolParam
from google.genai import types as gemini
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam
from openai.types.responses import FunctionToolParam, ResponseInputItemParam
from pydantic import TypeAdapter

TOOLS: dict[str, TypeAdapter[Any]] = {
    "chat": TypeAdapter(ChatCompletionFunctionToolParam),
    "responses": TypeAdapter(FunctionToolParam),
    "anthropic": TypeAdapter(ToolParam),
    "gemini": TypeAdapter(gemini.Tool),
}
MESSAGES: dict[str, TypeAdapter[Any]] = {
    "chat": TypeAdapter(ChatCompletionMessageParam),
    "responses": TypeAdapter(ResponseInputItemParam),
    "anthropic": TypeAdapter(MessageParam),
    "gemini": TypeAdapter(gemini.Content),
}
Rule = Callable[[Any], Iterator[str]]
RULES: dict[str, tuple[Rule, Rule]] = {
    "anthropic": (rules.anthropic_tool, rules.anthropic_request),
    "gemini": (rules.gemini_tool, rules.gemini_request),
}


def consumed(value: Any) -> Any:
    """pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: consumed(member) for key, member in value.items()}
    if isinstance(value, (list, Iterator)):
        return [consumed(item) for item in value]
    return value


def type_faults(api: str, adapter: TypeAdapter[Any], value: Any) -> Iterator[str]:
    try:
        if api == "gemini":
            # These models refuse unknown members themselves.
            adapter.validate_json(json.dumps(value))
        elif consumed(adapter.validate_python(value)) != value:
            yield f"the SDK's type drops or changes a member of {json.dumps(value)[:300]}"
    except ValueError as error:
        yield f"the SDK's type refuses it: {str(error)[:600]}"


def functions(api: str, request: Any) -> list[Any]:
    tools = request.get("tools", [])
    return [function for tool in tools for function in tool["functionDeclarations"]] if api == "gemini" else tools


def faults(api: str, request: Any) -> Iterator[str]:
    for tool in request.get("tools", []):
        yield from type_faults(api, TOOLS[api], tool)
    for message in request.get("messages", []):
        yield from type_faults(api, MESSAGES[api], message)
    # OpenAI's rules have a checker of their own.
    if api in RULES:
        of_tool, of_request = RULES[api]
        yield from of_request(functions(api, request))
        for function in functions(api, request):
            yield from (f"{function['name']}: {fault}" for fault in of_tool(function))


def check_the_checker() -> None:
    """Each of these has one fault, which has to be found."""

    def closed(properties: Any) -> Any:
        return {"type": "object", "properties": properties, "additionalProperties": False}

    def claude(schema: Any, strict: bool = True, count: int = 1) -> tuple[str, Any]:
        return "anthropic", {"tools": [{"name": f"t{n}", "input_schema": schema, "strict": strict} for n in range(count)]}

    def google(schema: Any, **more: Any) -> tuple[str, Any]:
        return "gemini", {"tools": [{"functionDeclarations": [{"name": "t", "parametersJsonSchema": schema, **more}]}]}

    for api, request in [
        claude(closed({"a": closed({"$filter": {}})}), strict=False),
        claude(closed({"a": {"minLength": -1}}), strict=False),
        claude(closed({}), count=21),
        claude(closed({"a": {"type": "string"}, "b": {"type": "string"}}), count=13),
        claude(closed({"a": {"type": ["string", "null"]}}), count=17),
        claude(closed({"a": {"$ref": "#"}})),
        claude(closed({"a": {"type": "integer", "minimum": 1}})),
        google(closed({"a": {"const": 1}})),
        google({**closed({"a": {"$ref": "#"}}), "required": ["a"]}),
        google(closed({}), strict=True),
        ("anthropic", {"messages": [{"role": "user", "content": [{"type": "tool_result", "id": "1"}]}]}),
        ("chat", {"tools": [{"type": "function", "function": {"name": "t", "input_schema": {}}}]}),
    ]:
        found = list(faults(api, request))
        assert len(found) == 1, (request, found)


def main() -> int:
    check_the_checker()
    failed = False
    for path in sorted(Path(sys.argv[1]).glob("*.requests")):
        api, requests = path.stem.rpartition("-")[2], json.loads(path.read_text())
        found = [fault for request in requests for fault in faults(api, request)]
        tools = [function.get("function", function) for request in requests for function in functions(api, request)]
        strict = sum(bool(tool.get("strict")) for tool in tools)
        messages = sum(len(request.get("messages", [])) for request in requests)
        print(f"{path.stem}: {len(tools)} tools, {strict} strict, {messages} messages, {len(found)} faults")
        for fault in found[:10]:
            print(f"  {fault}")
        failed |= bool(found)
    return failed


if __name__ == "__main__":
    sys.exit(main())
