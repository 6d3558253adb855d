"""The official Python SDK's side: `write FOLDER`, `serve FOLDER PORT`, or `read FOLDER COMMAND...`."""

import asyncio
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.extensions.skills.catalog import SkillCatalog
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.extensions.skills.server import Skills
from mcp.server.mcpserver import MCPServer

TYPED = """---
name: refunds
description: >
  Handles refunds: "all" of them,
  für 世界 # no comment
license: MIT # a comment
metadata: {version: "1.0", reviewed: 2026-01-01, public: yes}
values: [1, 1.0, 1e3, -0.5, 0x1F, 0o17, 007, 1_000, true, ~, no, {1: a}]
---
See [the letter](letters/no%20refund.md).
"""

FILES = {
    "billing/refunds/SKILL.md": TYPED.encode(),
    "billing/refunds/letters/no refund.md": b"We regret.\r\n",
    "billing/refunds/letters/größe (1)+#%.txt": "100 €".encode(),
    "billing/refunds/logo.png": bytes(range(256)),
    "billing/refunds/empty": b"",
    "billing/refunds/inner/SKILL.md": b"---\nname: inner\ndescription: Nested\n---",
    "windows/SKILL.md": b"\xef\xbb\xbf---\r\nname: windows\r\ndescription: |\r\n  One\r\n  two\r\n---\r\nBody\r\n",
}


async def read(folder: Path, command: list[str]) -> None:
    server = StdioServerParameters(command=command[0], args=command[1:])
    async with Client(server, extensions=[SkillsClientExtension()]) as client:
        skills = client.extension(SkillsClientExtension)
        listed, expected = (await skills.list_skills()).skills, SkillCatalog(folder).skills
        assert {skill.uri: skill.frontmatter for skill in listed} == {
            uri: skill.frontmatter for uri, skill in expected.items()
        }
        for skill in listed:
            assert (await skills.get_skill(skill.uri)).skill == skill
            root = skill.uri.removeprefix("skill://").removesuffix("SKILL.md")
            own = {path.removeprefix(root): data for path, data in FILES.items() if path.startswith(root)}
            assert len(skill.resources) == len(own)
            for path, data in own.items():
                assert (await skills.read_file(skill, path)).content == data, path
        children = (await skills.read_directory("skill://billing/refunds")).resources
        assert [child.name for child in children if child.mime_type == "inode/directory"] == ["inner", "letters"]


def main(action: str, folder: Path, rest: list[str]) -> None:
    if action == "write":
        for path, data in FILES.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
    elif action == "serve":
        server = MCPServer("skills", extensions=[Skills(folder)], log_level="WARNING")
        server.run("streamable-http", host="127.0.0.1", port=int(rest[0]))
    else:
        asyncio.run(read(folder, rest))


main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
