"""Retrieves with the Python SDK's client. Usage: sdk.py LAUNCHER REFERENCE_FOLDER"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

import httpx
from mcp import ClientSession, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from processes import server, stand_in


async def check(label: str, transport: Any, owner: str) -> None:
    async with transport as streams, ClientSession(*streams[:2]) as session:

        async def call(tool: str, **arguments: Any) -> Any:
            result = await session.call_tool(tool, arguments)
            assert not result.isError, result
            return json.loads(result.content[0].text)

        assert (await session.initialize()).serverInfo.name == "ragflow-mcp-server"
        assert f"{owner}-知识库-1" in (await session.list_tools()).tools[0].description
        chunks = (await call("ragflow_retrieval", question="café", page_size=4))["chunks"]
        assert len(chunks) == 4
        for chunk in chunks:
            assert chunk["content"].startswith("café résumé 🚀") and chunk["dataset_name"].startswith(owner), chunk
            assert chunk["document_metadata"]["name"] == chunk["document_name"], chunk

        dataset, document = chunks[0]["dataset_id"], chunks[0]["document_id"]
        listed = await call("ragflow_list_documents", dataset_id=dataset, keywords=chunks[0]["document_name"])
        assert [row["id"] for row in listed["documents"]] == [document], listed
        read = await call("ragflow_list_chunks", dataset_id=dataset, document_id=document)
        assert chunks[0]["content"] in [row["content"] for row in read["chunks"]], read
    print(f"ragflow: the Python SDK retrieves in {label}")


async def main(launcher: str, reference: Path) -> None:
    headers = {"Authorization": "Bearer ragflow-bob"}

    def direct(**options: Any) -> httpx.AsyncClient:
        return httpx.AsyncClient(trust_env=False, **options)

    with stand_in(reference, []) as backend:
        for mode, owner in (("self-host", "alice"), ("host", "bob")):
            with server([sys.executable, launcher], backend, mode) as (origin, _):
                async with direct(headers=headers, timeout=60) as http:
                    await check(f"{mode} mode over /mcp", streamable_http_client(f"{origin}/mcp", http_client=http), owner)
                events = sse_client(f"{origin}/sse", headers, timeout=60, httpx_client_factory=direct)
                await check(f"{mode} mode over /sse", events, owner)
        flags = [launcher, "--stdio", f"--base-url={backend}", "--api-key=ragflow-alice"]
        child = stdio_client(StdioServerParameters(command=sys.executable, args=flags))
        await check("self-host mode over stdio", child, "alice")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2])))
