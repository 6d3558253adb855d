"""What Anthropic and Gemini are known to refuse in a request's tools. It shares nothing with the converter.

Each function gives a sentence for every rule that is broken.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from jsonschema_rs import Draft202012Validator

ONE = "items additionalProperties propertyNames contains not if then else unevaluatedItems unevaluatedProperties".split()
LISTS = "anyOf oneOf allOf prefixItems".split()
MAPS = "properties patternProperties $defs definitions dependentSchemas dependencies".split()
META = Draft202012Validator({"$ref": "https://json-schema.org/draft/2020-12/schema"}, validate_formats=False)

STRICT_KEYWORDS = set(
    "type enum const anyOf allOf $ref $defs definitions default required minItems pattern format properties "
    "additionalProperties items title description".split()
)
STRICT_FORMATS = set("date-time time date duration email hostname uri ipv4 ipv6 uuid".split())
STRICT_BUDGET = {"strict tools": 20, "unions": 16, "optional parameters": 24}
GEMINI_KEYWORDS = set(
    "$id $defs $ref $anchor type format title description enum items prefixItems minItems maxItems minimum maximum "
    "anyOf oneOf properties additionalProperties required propertyOrdering".split()
)


def children(schema: dict[str, Any]) -> Iterator[tuple[str, str | None, Any]]:
    """The keyword, the name if it has one, and the subschema."""
    for keyword, value in schema.items():
        if keyword in ONE:
            yield keyword, None, value
        elif keyword in LISTS:
            yield from ((keyword, None, item) for item in value)
        elif keyword in MAPS:
            yield from ((keyword, name, item) for name, item in value.items())


def nodes(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        for _, _, child in children(schema):
            yield from nodes(child)


def target(root: Any, reference: str) -> Any:
    if reference != "#" and not reference.startswith("#/"):
        return None
    for step in unquote(reference).split("/")[1:]:
        step = step.replace("~1", "/").replace("~0", "~")
        try:
            root = root[int(step) if isinstance(root, list) else step]
        except (LookupError, TypeError, ValueError):
            return None
    return root


def has_cycle(root: dict[str, Any], through_optional: bool) -> bool:
    done: set[int] = set()

    def recurs(schema: Any, above: frozenset[int]) -> bool:
        if not isinstance(schema, dict) or id(schema) in done:
            return False
        if id(schema) in above:
            return True
        following = [target(root, schema["$ref"])] if "$ref" in schema else []
        for keyword, name, child in children(schema):
            is_optional = keyword == "properties" and name not in schema.get("required", [])
            if keyword not in ("$defs", "definitions") and (through_optional or not is_optional):
                following.append(child)
        if any(recurs(child, above | {id(schema)}) for child in following):
            return True
        done.add(id(schema))
        return False

    return any(recurs(node, frozenset()) for node in nodes(root))


def common(schema: Any) -> Iterator[str]:
    yield from (f"not draft 2020-12: {error.message[:200]}" for error in META.iter_errors(schema))
    if schema.get("type") != "object":
        yield "the root is no object"
    for node in nodes(schema):
        if "$ref" in node and target(schema, node["$ref"]) is None:
            yield f"{node['$ref']} leads nowhere"


def duplicates(tools: list[Any]) -> Iterator[str]:
    yield from (f"{name} is there twice" for name, n in Counter(tool["name"] for tool in tools).items() if n > 1)


def anthropic_tool(tool: Any) -> Iterator[str]:
    schema = tool["input_schema"]
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool["name"]):
        yield "a bad name"
    yield from common(schema)
    yield from (f"{keyword} at the root" for keyword in ("oneOf", "anyOf", "allOf") if keyword in schema)
    for node in nodes(schema):
        yield from (f"the key {key!r}" for key in node.get("properties", {}) if not re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key))
        if tool.get("strict"):
            yield from strict_node(node)
    if tool.get("strict") and has_cycle(schema, through_optional=True):
        yield "recursion"


def strict_node(node: dict[str, Any]) -> Iterator[str]:
    yield from (f"the keyword {keyword}" for keyword in node.keys() - STRICT_KEYWORDS)
    types = node.get("type", [])
    if not node.keys() & {"type", "anyOf", "allOf", "$ref"}:
        yield "a schema without a type"
    if "object" in types and node.get("additionalProperties") is not False:
        yield "an open object"
    if "anyOf" in node and node.keys() & {"type", "properties"}:
        yield "anyOf beside type or properties"
    if len(node.get("allOf", [])) > 1 and any(part.keys() & {"$ref", "anyOf", "allOf"} for part in node["allOf"]):
        yield "an allOf of combined parts"
    if any(isinstance(value, (dict, list)) for value in [*node.get("enum", []), node.get("const")]):
        yield "a literal that is no scalar"
    if node.get("minItems", 0) not in (0, 1):
        yield "minItems above 1"
    if "format" in node and node["format"] not in STRICT_FORMATS:
        yield f"the format {node['format']}"
    pattern = node.get("pattern", "").replace("\\\\", "")
    counts = [int(count) for braces in re.findall(r"\{[\d,]+\}", pattern) for count in re.findall(r"\d+", braces)]
    if re.search(r"\\[1-9kbB]|\(\?<?[=!]", pattern) or any(count > 100 for count in counts):
        yield f"the pattern {pattern}"


def anthropic_request(tools: list[Any]) -> Iterator[str]:
    yield from duplicates(tools)
    used: Counter[str] = Counter()

    def count(root: Any, schema: Any) -> None:
        """A definition counts each time that it is used."""
        if not isinstance(schema, dict):
            return
        if "$ref" in schema:
            count(root, target(root, schema["$ref"]))
        used["unions"] += "anyOf" in schema or isinstance(schema.get("type"), list)
        used["optional parameters"] += len(schema.get("properties", {}).keys() - set(schema.get("required", [])))
        for keyword, _, child in children(schema):
            if keyword not in ("$defs", "definitions"):
                count(root, child)

    for tool in tools:
        if tool.get("strict") and not has_cycle(tool["input_schema"], through_optional=True):
            used["strict tools"] += 1
            count(tool["input_schema"], tool["input_schema"])
    yield from (f"{used[what]} {what}" for what, limit in STRICT_BUDGET.items() if used[what] > limit)


def gemini_tool(tool: Any) -> Iterator[str]:
    schema = tool["parametersJsonSchema"]
    if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}", tool["name"]):
        yield "a bad name"
    if "parameters" in tool:
        yield "two schemas"
    yield from common(schema)
    for node in nodes(schema):
        yield from (f"the keyword {keyword}" for keyword in node.keys() - GEMINI_KEYWORDS)
        if "$ref" in node and not all(keyword.startswith("$") for keyword in node):
            yield "keywords beside $ref"
        if any(type(value) not in (str, int, float) for value in node.get("enum", [])):
            yield "an enum of neither strings nor numbers"
    if has_cycle(schema, through_optional=False):
        yield "a cycle of required properties"


def gemini_request(tools: list[Any]) -> Iterator[str]:
    yield from duplicates(tools)
    if len(tools) > 512:
        yield f"{len(tools)} tools"
