"""Checks the firmware under QEMU and prints its sizes: check.py FIRMWARE MCPCTL SDK_PYTHON."""

import contextlib
import json
import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from emulator import PATIENCE, Board

FIRMWARE, MCPCTL, SDK_PYTHON = sys.argv[1:]
HERE = Path(__file__).parent
STATELESS, SESSION = "2026-07-28", "2025-11-25"
MESSAGE_SIZE = 1024
# The flash budget is the size of the first release's image.
FLASH_BUDGET, STACK_BUDGET = 108_092, 8 << 10
PARSE_ERROR, INVALID_REQUEST = -32700, -32600
META = {"io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}}


def request(method, params, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def call(revision, name, **arguments):
    params = {"name": name, "arguments": arguments}
    return request("tools/call", params | {"_meta": META} if revision == STATELESS else params)


def initialize(revision, **capabilities):
    info = {"name": "check", "version": "1"}
    return request("initialize", {"protocolVersion": revision, "capabilities": capabilities, "clientInfo": info})


def compact(message):
    return json.dumps(message, separators=(",", ":")).encode()


def status(port, revision=STATELESS):
    return port.ask(call(revision, "status"))["result"]["structuredContent"]


def counter(board):
    with board.connect() as port:
        return status(port)["counter"]


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=2 * PATIENCE).stdout


def real_clients(board):
    """They take turns on one running board, so each finds what the last one left."""
    bridge = [sys.executable, str(HERE / "bridge.py"), str(board.port)]
    for revision in STATELESS, SESSION:
        before = counter(board)
        with board.connect() as port:
            port.socket.sendall(b'{"jsonrpc":"2.0","id":1,"method":"a client that died in mid-li')
        run(SDK_PYTHON, HERE / "sdk_client.py", revision, *bridge)
        assert counter(board) == before + 7
        print(f"Python SDK, {revision}: listed and called")

        def mcpctl(action, *arguments):
            return run(MCPCTL, action, shlex.join(bridge), *arguments, "--protocol", revision)

        assert revision in mcpctl("info")
        tools = mcpctl("tools")
        assert "count" in tools and "status" in tools, tools
        assert int(mcpctl("call", "count", '{"by": -2}')) == before + 5
        assert json.loads(mcpctl("call", "status"))["counter"] == before + 5
        print(f"mcpctl, {revision}: listed and called")


def steady_heap(board):
    with board.connect() as port:
        for revision in STATELESS, SESSION:
            if revision == SESSION:
                assert port.ask(initialize(SESSION))["result"]["protocolVersion"] == SESSION
            before = status(port, revision)
            for number in range(1, 1001):
                result = port.ask(call(revision, "count", by=1))["result"]
                assert result["content"][0]["text"] == str(before["counter"] + number), result
            after = status(port, revision)
            print(f"1,000 calls, {revision}: {before['heap_used']} bytes of heap in use before, {after['heap_used']} after")
            assert 0 < after["heap_used"] <= before["heap_used"]
            assert after["uptime_ms"] > before["uptime_ms"]


def bad_lines(board):
    good = compact(call(STATELESS, "count", by=1))
    # The id comes last, long after the firmware has stopped keeping the line.
    huge = compact({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "x" * 20_000}, "id": 9})
    noise = random.Random(0).randbytes(500).replace(b"\n", b"")
    cases = [
        (huge, 9, INVALID_REQUEST, "limit of 1024 bytes"),
        (good.ljust(MESSAGE_SIZE + 1), 1, INVALID_REQUEST, "limit of 1024 bytes"),
        (noise, None, PARSE_ERROR, "not UTF-8"),
        (good[:-20], 1, PARSE_ERROR, "not valid JSON"),
        (good[20:], None, PARSE_ERROR, "not valid JSON"),
        (b"[" * 1000, None, PARSE_ERROR, "limit of 16 levels"),
        (compact(call(STATELESS, "count", by=[0] * 64)), 1, PARSE_ERROR, "limit of 64 members"),
        (b"{}", None, INVALID_REQUEST, "jsonrpc"),
    ]
    with board.connect() as port:
        before = status(port)["counter"]
        for number, (line, id, code, cause) in enumerate(cases, 1):
            reply = port.ask(line)
            assert (reply.get("id"), reply["error"]["code"]) == (id, code), reply
            assert cause in reply["error"]["message"], reply
            assert port.ask(good.ljust(MESSAGE_SIZE))["result"]["content"][0]["text"] == str(before + number)
        port.send(b"\n".join([b"x"] * 100))
        assert all(port.receive()["error"]["code"] == PARSE_ERROR for _ in range(100))
        assert port.ask(call(STATELESS, "count", by=2**31 - 1))["result"]["isError"]
        assert status(port)["counter"] == before + len(cases)
    print(f"{len(cases)} oversized or garbled lines and a burst of 100: each got an error, and the next call worked")


def costly_lines(board):
    """Messages that fit the size limit and are built to take memory, on a session that holds all it may."""
    meta = {"_meta": META}
    with_members = [
        request("tools/list", meta | {"@": 0}),
        request("tools/list", {"_meta": META | {"@": 0}}),
        request("tools/list", meta | {"inputResponses": {"@": 0}}),
        request("subscriptions/listen", meta | {"notifications": {"@": 0}}),
        request("subscriptions/listen", meta | {"notifications": {"resourceSubscriptions": ["@"]}}),
        [request("tools/list", {"@": 0})] + [request("tools/list", {})] * 3,
        initialize("2025-03-26", **{"@": 0}),
    ]
    with_text = [
        request("tools/list", meta, id="@"),
        request("@", meta),
        call(STATELESS, "@"),
        call(STATELESS, "count", by="@"),
        request("tools/list", {"_meta": META | {"io.modelcontextprotocol/protocolVersion": "@"}}),
        request("tools/list", meta | {"@": 0}),
        [request("tools/list", {}, id="@")] + [request("tools/list", {})] * 3,
        initialize("@"),
        "@",
        ["@"],
        [{"jsonrpc": "2.0", "id": 1, "error": {"code": "@", "message": ""}}, request("ping", {})],
    ]
    lines = [compact(call(STATELESS, "count", by="@")).replace(b"@", b"\x7f" * 247)]
    for template in map(compact, with_members):
        mark, item = (b'"@":0', b'"\\n":0') if b'"@":0' in template else (b'"@"', b'""')
        most = (MESSAGE_SIZE - len(template)) // (len(item) + 1)
        lines += [template.replace(mark, b",".join([item] * count)) for count in (44, 55, most)]
    for template in map(compact, with_text):
        # One grows when it is quoted, and the other makes the core mend a copy of the line.
        for letter in b"\x7f", b"\\ud800":
            lines.append(template.replace(b"@", letter * ((MESSAGE_SIZE - len(template)) // len(letter))))
    with board.connect() as port:
        for line in lines:
            assert "result" in port.ask(initialize("2025-03-26", experimental={"x" * 450: {}}))
            try:
                port.ask(line)
                status(port)
            except AssertionError as error:
                raise AssertionError(f"after {len(line)} bytes of {line[:300]}") from error
    print(f"{len(lines)} lines built to take memory: each got a reply, and the next call worked")


with tempfile.TemporaryDirectory() as folder, contextlib.closing(Board(FIRMWARE, folder)) as board:
    real_clients(board)
    steady_heap(board)
    usual_heap = board.peak_heap()
    bad_lines(board)
    costly_lines(board)
    image, stack = board.image, board.peak_stack()
    print(f"flash:                   {image.flash:7,} bytes of {FLASH_BUDGET:,}")
    print(f"peak heap, usual calls:  {usual_heap:7,} bytes of {len(image.heap):,}")
    print(f"peak heap, worst lines:  {board.peak_heap():7,} bytes of {len(image.heap):,}")
    print(f"peak stack:              {stack:7,} bytes of {STACK_BUDGET:,}")
    print(f"other statics:           {image.statics:7,} bytes")
    assert 0 < usual_heap < len(image.heap) and stack > 0, "the measurement is broken"
    assert image.flash <= FLASH_BUDGET and stack <= STACK_BUDGET, "a size is past its budget"
