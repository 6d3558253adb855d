"""Starts tasks on three replicas while one of them is killed, and then the store, which comes back from its log.

Usage: failures.py PROGRAM FOLDER BALANCER_URL STORE_PORT PORT PORT PORT
"""

import http.client
import json
import os
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlsplit

PROGRAM, FOLDER, BALANCER_URL = sys.argv[1:4]
BALANCER = urlsplit(BALANCER_URL).port or 0
STORE, *PORTS = map(int, sys.argv[4:])
RUNS = Path(FOLDER) / "runs"
TASKS, TASKS_A_SECOND = 600, 20
# In seconds from the start. The outage is longer than the lease, which is 10 s.
REPLICA_DIES, STORE_DIES, STORE_RETURNS = 6, 10, 23
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
}

processes: list[subprocess.Popen[bytes]] = []


@dataclass
class Reply:
    status: int
    result: dict[str, Any]
    error: str


def post(port: int, method: str, params: dict[str, Any]) -> Reply:
    headers = {"content-type": "application/json", "accept": "application/json", "mcp-method": method}
    headers |= {"mcp-protocol-version": "2026-07-28", "mcp-name": params.get("name") or params["taskId"]}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": META}})
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("POST", "/mcp", body, headers)
        response = connection.getresponse()
        message = json.load(response) if response.status != 502 else {}
        return Reply(response.status, message.get("result", {}), message.get("error", {}).get("message", ""))
    finally:
        connection.close()


def begin(port: int, tool: str, number: int, seconds: float) -> Reply:
    return post(port, "tools/call", {"name": tool, "arguments": {"number": number, "seconds": seconds}})


def wait_for(is_done: Callable[[], object]) -> float:
    """How long it took."""
    start = time.monotonic()
    while not is_done():
        assert time.monotonic() - start < 60, "it never happened"
        time.sleep(0.01)
    return time.monotonic() - start


def start(port: int, *command: str) -> subprocess.Popen[bytes]:
    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    environment = os.environ | {"REDIS_URL": f"redis://127.0.0.1:{STORE}"}
    processes.append(subprocess.Popen(command, env=environment, cwd=FOLDER, stdout=subprocess.DEVNULL))
    wait_for(listens)
    return processes[-1]


def start_store() -> subprocess.Popen[bytes]:
    options = f"--bind 127.0.0.1 --port {STORE} --appendonly yes --appendfsync always"
    return start(STORE, "valkey-server", *options.split())


def runs() -> dict[int, list[int]]:
    """The processes that have started each number's handler."""
    found: dict[int, list[int]] = {}
    for word, number, process in map(str.split, RUNS.read_text().splitlines()):
        if word == "run":
            found.setdefault(int(number), []).append(int(process))
    return found


def time_a_task() -> None:
    """Prints how long news takes from one replica to another."""
    task = {"taskId": begin(PORTS[0], "once", TASKS, 60).result["taskId"]}
    status = wait_for(lambda: post(PORTS[1], "tasks/get", task).result.get("statusMessage") == "started")
    sent = time.monotonic()
    post(PORTS[2], "tasks/cancel", task)
    wait_for(lambda: f"cancelled {TASKS} " in RUNS.read_text())
    print(f"a status message took {status:.2f} s, and a cancellation {time.monotonic() - sent:.2f} s")


def follow(number: int, at: float) -> tuple[Reply, dict[str, Any] | None]:
    """Starts a task at that time, and polls it to its end if it is accepted."""
    time.sleep(max(0, at - time.monotonic()))
    begun = begin(BALANCER, ("once", "again")[number % 2], number, random.Random(number).uniform(0, 6))
    while "taskId" in begun.result:
        time.sleep(1)
        polled = post(BALANCER, "tasks/get", {"taskId": begun.result["taskId"]})
        assert polled.result or polled.status in (502, 503), f"task {number} is lost: {polled}"
        assert time.monotonic() - at < 90, f"task {number} never ends: {polled}"
        if polled.result.get("status", "working") != "working":
            return begun, polled.result
    return begun, None


def judge(endings: list[tuple[Reply, dict[str, Any] | None]], dead: int) -> None:
    tally, all_runs = Counter[str](), runs()
    for number, (begun, task) in enumerate(endings):
        ran_on, is_idempotent = all_runs.get(number, []), number % 2 == 1
        story = f"task {number}: {begun}, {task}, run by {ran_on}"
        if task is None:
            # A replica that dies with a request leaves its outcome open. Any other error says that nothing ran.
            is_refused = begun.status == 503 and "store" in begun.error and not ran_on
            assert is_refused or begun.status == 502 and ran_on in ([], [dead]), story
            tally["refused while the store was away" if is_refused else "cut off with their replica"] += 1
        elif task["status"] == "completed":
            assert task["result"]["content"][0]["text"] == str(number), story
            assert len(ran_on) == 1 or is_idempotent and len(ran_on) == 2 and ran_on[0] == dead, story
            tally["completed after one run" if len(ran_on) == 1 else "idempotent, and run again"] += 1
        else:
            assert not is_idempotent and ran_on in ([], [dead]) and "has stopped" in task["statusMessage"], story
            tally["failed with their replica"] += 1
    print(f"{TASKS} tasks:", ", ".join(f"{count} {what}" for what, count in tally.most_common()))
    assert len(tally.keys() - {"cut off with their replica"}) == 4, "the run has missed a kind of ending"
    assert endings[-1][1], "the replicas have not recovered"


def main() -> None:
    store = start_store()
    drivers = zip(("tokio", "blocking", "tokio"), PORTS)
    replicas = [start(port, PROGRAM, driver, f"127.0.0.1:{port}", str(RUNS)) for driver, port in drivers]
    time_a_task()
    zero = time.monotonic()

    def sleep_until(second: float) -> None:
        time.sleep(max(0, zero + second - time.monotonic()))

    with ThreadPoolExecutor(TASKS) as pool:
        followers = [pool.submit(follow, number, zero + number / TASKS_A_SECOND) for number in range(TASKS)]
        sleep_until(REPLICA_DIES)
        replicas[2].kill()
        sleep_until(STORE_DIES)
        store.kill()
        store.wait()
        stateless: list[float] = []
        while time.monotonic() < zero + STORE_RETURNS:
            sent = time.monotonic()
            reply = post(BALANCER, "tools/call", {"name": "echo"})
            assert reply.result["content"][0]["text"] == "echo", reply
            stateless.append(time.monotonic() - sent)
            time.sleep(0.05)
        print(f"without the store, all {len(stateless)} stateless calls succeeded, in a median of {median(stateless):.3f} s")
        start_store()
        judge([follower.result() for follower in followers], replicas[2].pid)
    print("ok    no accepted task is lost, and only idempotent tools of the dead replica ran twice")


try:
    main()
finally:
    for process in processes:
        process.kill()
        process.wait()
