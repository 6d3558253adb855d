"""Starts ragflow-mcp-server from this folder. RAGFlow's container can only start a Python script."""

import os
import sys
from pathlib import Path

program: Path = Path(__file__).absolute().with_name("ragflow-mcp-server")
os.execv(program, [str(program), *sys.argv[1:]])
