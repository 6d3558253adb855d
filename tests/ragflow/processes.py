"""Starts the server and the stand-in for RAGFlow on free loopback ports."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def running(command: list[str], announcement: str) -> Iterator[tuple[str, int]]:
    """Gives the URL that follows `announcement` in the program's output, and its process id."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAGFLOW_")}
    process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.stdout
    try:
        for line in process.stdout:
            if found := re.search(rf"{announcement}(http://127\.0\.0\.1:\d+)", line):
                break
            sys.stderr.write(line)
        else:
            raise SystemExit(f"{command[:2]} did not start")
        threading.Thread(target=list, args=[process.stdout], daemon=True).start()
        yield found[1], process.pid
    finally:
        process.terminate()
        process.wait(30)


@contextmanager
def stand_in(reference: Path, arguments: list[str]) -> Iterator[str]:
    with running([sys.executable, str(reference / "stub.py"), *arguments], "^") as (url, _):
        yield url


@contextmanager
def server(program: list[str], backend: str, mode: str) -> Iterator[tuple[str, int]]:
    """Passes the eight flags that RAGFlow's container passes."""
    key = "ragflow-alice" if mode == "self-host" else ""
    flags = ["--host=127.0.0.1", "--port=0", f"--base-url={backend}", f"--mode={mode}", f"--api-key={key}"]
    flags += ["--transport-sse-enabled", "--transport-streamable-http-enabled", "--json-response"]
    with running(program + flags, " mode on ") as started:
        yield started
