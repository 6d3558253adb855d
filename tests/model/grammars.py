"""Counts the corpus's tools for which llama.cpp drops its grammar or refuses the request, with and without --llama-cpp.

Usage: grammars.py MCPCTL CORPUS PORT LOG. With the one argument CORPUS it is an MCP server that lists those tools.
"""

import json
import shlex
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, BinaryIO

# The grammar is built before the prompt is measured. One that is too long for the model spares the time to read it.
PROMPT = "1" * 4200
# What the corpus lacks, and costs the grammar too.
ODD = {"odd_true": True, "odd_root": {"$ref": "#"}, "odd_bound": {"type": "array", "items": {}, "maxItems": 5000}}


def serve(corpus: Path) -> None:
    tools = [
        {**tool, "name": f"{path.stem}_{tool['name']}", "_meta": {}}
        for path in sorted(corpus.glob("*.json"))
        for tool in json.loads(path.read_text())["tools"]
    ]
    tools += [{"name": name, "inputSchema": {"type": "object", "properties": {"x": x}}} for name, x in ODD.items()]
    info = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "corpus", "version": "1"}}
    results = {"initialize": info, "tools/list": {"tools": tools}}
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = results.get(request["method"])
            answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown method"}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


def loses_grammar(port: int, log: BinaryIO, path: str, tool: Any) -> bool:
    body = {"model": "small", "max_tokens": 1, "messages": [{"role": "user", "content": PROMPT}], "tools": [tool]}
    connection = HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request("POST", path, json.dumps(body))
    answer = connection.getresponse().read()
    connection.close()
    return b"error parsing grammar" in log.read() or b"exceed_context_size_error" not in answer


def main(mcpctl: str, corpus: str, port: str, log_path: str) -> None:
    server = shlex.join([sys.executable, __file__, corpus])
    # The option leaves most tools as they are, and those are tried once.
    outcomes: dict[str, bool] = {}
    with open(log_path, "rb") as log:
        log.read()

        def count(path: str, flags: list[str]) -> int:
            tools = json.loads(subprocess.run([mcpctl, "tools", server, *flags], capture_output=True, check=True).stdout)
            assert len(tools) == 561 + len(ODD), len(tools)
            for tool in tools:
                if json.dumps(tool) not in outcomes:
                    outcomes[json.dumps(tool)] = loses_grammar(int(port), log, path, tool)
            lost = [tool.get("function", tool)["name"] for tool in tools if outcomes[json.dumps(tool)]]
            odd = len(ODD.keys() & lost)
            print(f"{' '.join(flags)}: {len(lost) - odd} of 561 tools lose their grammar, and {odd} odd ones", flush=True)
            return len(lost)

        for path, flags in [
            ("/v1/chat/completions", ["--openai"]),
            ("/v1/chat/completions", ["--openai", "--strict"]),
            ("/v1/messages", ["--anthropic"]),
        ]:
            assert count(path, flags) > 0, "no lost grammar was seen, so this check would not see one"
            assert count(path, [*flags, "--llama-cpp"]) == 0


if __name__ == "__main__":
    if len(sys.argv) == 2:
        serve(Path(sys.argv[1]))
    else:
        main(*sys.argv[1:])
