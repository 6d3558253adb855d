"""Calls a tool with the Python SDK, and follows its trace into the server's spans: check.py SERVER FILE."""

import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path

import mcp
from mcp.client.stdio import stdio_client
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

SERVER, FILE = sys.argv[1], Path(sys.argv[2])
exporter = InMemorySpanExporter()


def child_of(trace_id: str, parent: str, name: str) -> dict[str, str]:
    """Waits for it, as a server's span closes just after its response is sent."""
    for _ in range(600):
        # The last piece is empty, or a line that is still being written.
        spans = [json.loads(line) for line in FILE.read_text().split("\n")[:-1]]
        for span in spans:
            if (span["trace"], span["parent"], span["name"]) == (trace_id, parent, name):
                return span
        time.sleep(0.05)
    raise SystemExit(f"no {name!r} under {parent} of the trace {trace_id} in {spans}")


async def check(name: str, server, mode) -> None:
    exporter.clear()
    async with mcp.Client(server, mode=mode) as client:
        with trace.get_tracer("check").start_as_current_span("turn") as turn:
            assert not (await client.call_tool("work", {})).is_error
        revision = client.protocol_version
        trace_id = f"{turn.get_span_context().trace_id:032x}"
        [sent] = [span for span in exporter.get_finished_spans() if span.name.endswith("tools/call work")]
        served = child_of(trace_id, f"{sent.context.span_id:016x}", "tools/call work")
        assert served["kind"] == "Server", served
        child_of(trace_id, served["id"], "inside")
    print(f"ok    one trace from the Python client, {revision}, {name}")


async def main() -> None:
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    FILE.write_text("")
    with subprocess.Popen([SERVER, FILE, "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            url = process.stdout.readline().strip()
            for mode in ["auto", "legacy"]:
                await check("http", url, mode)
                await check("stdio", stdio_client(mcp.StdioServerParameters(command=SERVER, args=[str(FILE)])), mode)
        finally:
            process.terminate()


asyncio.run(main())
