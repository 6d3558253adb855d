"""Checks the image with the router under QEMU and prints its sizes: check_http.py FIRMWARE MCPCTL SDK_PYTHON."""

import contextlib
import http.client
import json
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from emulator import PATIENCE, Board
from gateway import gateway

FIRMWARE, MCPCTL, SDK_PYTHON = sys.argv[1:]
STATELESS, SESSION = "2026-07-28", "2025-11-25"
SIZE_LIMIT = 1024
FLASH_BUDGET, STACK_BUDGET = 256 << 10, 16 << 10
META = {"io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}}


def post(body, headers):
    headers = {"host": "localhost", "content-type": "application/json", "content-length": len(body)} | headers
    lines = ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + body


def message(method, params, id=1):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}, separators=(",", ":")).encode()


def stateless(method, params, headers={}, edit=lambda body: body):
    own = {"mcp-protocol-version": STATELESS, "mcp-method": method, "mcp-name": params.get("name", "")}
    return post(edit(message(method, params | {"_meta": META})), own | headers)


def count(by, **options):
    return stateless("tools/call", {"name": "count", "arguments": {"by": by}}, **options)


def send(board, request):
    """Gives the status and the body. QEMU takes the next connection once this one is closed."""
    with socket.create_connection(board.address, PATIENCE) as port:
        port.sendall(request)
        with http.client.HTTPResponse(port) as response:
            response.begin()
            return response.status, response.read().decode()


def result(board, request):
    code, body = send(board, request)
    assert code == 200, (code, body)
    return json.loads(body)["result"]


def status(board):
    return result(board, stateless("tools/call", {"name": "status"}))["structuredContent"]


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=2 * PATIENCE).stdout


def real_clients(board, url):
    for revision in STATELESS, SESSION:
        before = status(board)["counter"]
        run(SDK_PYTHON, Path(__file__).with_name("sdk_client.py"), revision, url)
        assert status(board)["counter"] == before + 7
        assert int(run(MCPCTL, "call", url, "count", '{"by": -2}', "--protocol", revision)) == before + 5
        print(f"Python SDK and mcpctl over HTTP, {revision}: called")
    [counting, reading] = result(board, stateless("tools/list", {}))["tools"]
    assert counting["inputSchema"]["properties"] == {"by": {"description": "What to add.", "type": "integer"}}
    assert reading["outputSchema"]["required"] == ["counter", "heap_used"]


def steady_heap(board):
    before = status(board)
    for number in range(1, 501):
        assert result(board, count(1))["content"][0]["text"] == str(before["counter"] + number)
    after = status(board)
    print(f"500 calls over HTTP: {before['heap_used']} bytes of heap in use before, {after['heap_used']} after")
    # The pieces in which a request arrives change its buffers a little. A leak would cost 8 bytes a call or more.
    assert 0 < after["heap_used"] < before["heap_used"] + 2000


def bad_requests(board):
    cases = [
        (count(1, edit=lambda body: body.ljust(20_000)), 413, "1024"),
        (count(1, headers={"x-long": "x" * 5000}), 431, "1024"),
        (count(1, headers={"origin": "https://elsewhere.example"}), 403, "rigin"),
        (count(1, headers={"mcp-name": "status"}), 400, "-32020"),
        (count(1, edit=lambda body: body[:-20]), 400, "not valid JSON"),
        (count([0] * 64), 400, "limit of 64"),
        (count(1)[:-20], 400, "cut short"),
        (b"\x00\xff\r\n\r\n", 400, ""),
        (stateless("subscriptions/listen", {"notifications": {}}), 429, "subscription streams"),
        (count(2**31 - 1), 200, "overflow"),
    ]
    before = status(board)["counter"]
    for number, (request, code, cause) in enumerate(cases, 1):
        reply = send(board, request)
        assert reply[0] == code and cause in reply[1], (request[:300], reply)
        assert result(board, count(1))["content"][0]["text"] == str(before + number)
    print(f"{len(cases)} bad HTTP requests: each was refused, and the next call worked")


def costly_requests(board):
    """Requests that fit the limits and are built to take memory."""

    def fill(letter):
        return lambda body: body.replace(b"@", letter * ((SIZE_LIMIT - len(body)) // len(letter) // body.count(b"@")))

    many_headers = {f"h{number}": "" for number in range(90)}
    batch = b"[%s]" % b",".join([message("tools/call", {"name": "count", "arguments": {"by": "@"}})] * 4)
    requests = [
        count(1, headers=many_headers),
        stateless("tools/list", {str(number): 0 for number in range(55)}, many_headers),
        post(b"[%s]" % b",".join([message("tools/list", {})] * 4), many_headers),
    ]
    # One grows when it is quoted, and the other makes the core repair a copy of the message.
    for letter in b"\x7f", b"\\ud800":
        requests += [
            count("@", headers=many_headers, edit=fill(letter)),
            post(fill(letter)(batch), many_headers),
            post(fill(letter)(message("tools/list", {}, id="@")), many_headers),
            post(fill(letter)(message("tools/call", {"name": "@"})), many_headers),
            post(fill(letter)(b'"@"'), many_headers),
        ]
    for request in requests:
        code, body = send(board, request)
        assert code in (200, 400), (code, body)
        status(board)
    print(f"{len(requests)} HTTP requests built to take memory: each got a reply, and the next call worked")


with tempfile.TemporaryDirectory() as folder, contextlib.closing(Board(FIRMWARE, folder, over_tcp=True)) as board:
    with gateway(board.address) as url:
        real_clients(board, url)
    steady_heap(board)
    usual_heap = board.peak_heap()
    bad_requests(board)
    costly_requests(board)
    image, stack = board.image, board.peak_stack()
    print(f"flash:                      {image.flash:7,} bytes of {FLASH_BUDGET:,}")
    print(f"peak heap, usual calls:     {usual_heap:7,} bytes of {len(image.heap):,}")
    print(f"peak heap, worst requests:  {board.peak_heap():7,} bytes of {len(image.heap):,}")
    print(f"peak stack:                 {stack:7,} bytes of {STACK_BUDGET:,}")
    print(f"other statics:              {image.statics:7,} bytes")
    assert 0 < usual_heap < len(image.heap) and stack > 0, "the measurement is broken"
    assert image.flash <= FLASH_BUDGET and stack <= STACK_BUDGET, "a size is past its budget"
