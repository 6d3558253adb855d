"""Measures warm retrievals of ten 2 KB chunks against an instant backend, on Linux. Usage: bench.py PROGRAM"""

import asyncio
import json
import os
import re
import sys
import time
from pathlib import Path

from processes import server

CONNECTIONS, SECONDS, ROUNDS = 16, 1, 12
TEXT = ('Refunds are paid within 14 days of a "return", says the café\'s policy on 退款.\n' * 30)[:2000]
CHUNKS = [
    {"id": f"c{n}", "content": TEXT, "content_ltks": "refund paid within day", "dataset_id": "set", "document_id": f"d{n}",
     "document_keyword": f"{n}.pdf", "important_keywords": [], "tag_kwd": [], "image_id": "", "doc_type_kwd": "text",
     "positions": [[1, 10, 200, 30, 60]], "similarity": 0.9 - n / 97, "vector_similarity": 1 / 3, "term_similarity": 1.0}
    for n in range(10)
]
DOCUMENTS = [{"id": f"d{n}", "name": f"{n}.pdf", "dataset_id": "set", "meta_fields": {"year": 2026}} for n in range(10)]


def message(start: str, body: object) -> bytes:
    text = json.dumps(body)
    return f"{start}\r\ncontent-type: application/json\r\ncontent-length: {len(text)}\r\n\r\n{text}".encode()


RETRIEVAL, DOCUMENT_LIST, DATASET_LIST = (
    message("HTTP/1.1 200 OK", {"code": 0, "data": data})
    for data in ({"chunks": CHUNKS, "total": 64}, {"docs": DOCUMENTS, "total": 10}, [{"id": "set", "name": "Manuals"}])
)
CALL = message(
    "POST /mcp HTTP/1.1\r\nhost: 127.0.0.1\r\naccept: application/json, text/event-stream",
    {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
     "params": {"name": "ragflow_retrieval", "arguments": {"question": "refund", "dataset_ids": ["set"]}}},
)


async def read(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"content-length: (\d+)", head)
    return head, await reader.readexactly(int(length[1]) if length else 0)


async def backend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            head, body = await read(reader)
            writer.write(RETRIEVAL if body else DOCUMENT_LIST if b"/documents" in head else DATASET_LIST)
    except (asyncio.IncompleteReadError, asyncio.CancelledError):
        writer.close()


async def caller(port: int, until: float) -> int:
    """Checks the first reply in full, and that every later one is the same."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(CALL)
    first, calls = (await read(reader))[1], 1
    chunks = json.loads(json.loads(first)["result"]["content"][0]["text"])["chunks"]
    found = [(chunk["content"], chunk["dataset_name"], chunk["document_metadata"]["name"]) for chunk in chunks]
    assert found == [(TEXT, "Manuals", f"{n}.pdf") for n in range(10)]
    while time.monotonic() < until:
        writer.write(CALL)
        assert (await read(reader))[1] == first
        calls += 1
    writer.close()
    return calls


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def main(program: str) -> None:
    listener = await asyncio.start_server(backend, "127.0.0.1", 0)
    with server([program], f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}", "self-host") as (origin, pid):
        port = int(origin.rsplit(":", 1)[1])
        await caller(port, 0)
        for _ in range(ROUNDS):
            start, cpu = time.monotonic(), cpu_seconds(pid)
            calls = sum(await asyncio.gather(*(caller(port, start + SECONDS) for _ in range(CONNECTIONS))))
            rate, cost = calls / (time.monotonic() - start), (cpu_seconds(pid) - cpu) / calls
            print(f"{rate:.0f} retrievals a second, {cost * 1e6:.0f} µs of CPU each, load {os.getloadavg()[0]:.1f}")
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
        print(f"peak resident memory: {int(peak) / 1024:.1f} MiB")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
