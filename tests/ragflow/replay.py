"""Replays the exchanges recorded from RAGFlow's own server. Usage: replay.py PROGRAM REFERENCE_FOLDER"""

import json
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from processes import server, stand_in

Json = Any
Call = Callable[..., Json]

# What each recorded failure must name.
CAUSES = {
    "retrieval_unknown_document": "don't own the document nope",
    "question_missing": "Input validation error: missing field `question`",
    "page_size_too_large": "page_size: 101 is greater than the maximum of 100",
    "dataset_ids_wrong_type": "Input validation error: dataset_ids: invalid type",
    "unknown_tool": "Tool not found: ragflow_nothing",
    "retrieval_foreign_dataset": "You don't own the dataset",
    "bad_key_datasets": "rejected the API key",
    "bad_key_retrieval": "rejected the API key",
}
# No other exchange may cost more backend requests than it cost the original.
BUDGETS = {"retrieval_dataset_ids_omitted": 8, "unknown_tool": 0, "retrieval_omitted_ids_mixed_embeddings": 6}


def fetch(origin: str, path: str, headers: dict[str, str], body: Json = None) -> tuple[int, Json]:
    with closing(HTTPConnection(origin.removeprefix("http://"), timeout=60)) as connection:
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream", **headers}
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        return response.status, json.load(response)


def rpc(origin: str, headers: dict[str, str], method: str, params: Json) -> tuple[int, Json]:
    return fetch(origin, "/mcp", headers, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


def assert_covers(ours: Json, theirs: Json, place: str = "result") -> None:
    """Objects may have gained members. All else must be equal."""
    assert type(ours) is type(theirs), f"{place}: {ours!r} is not {theirs!r}"
    if isinstance(theirs, dict):
        for name, value in theirs.items():
            assert name in ours, f"{place} lacks {name}"
            assert_covers(ours[name], value, f"{place}.{name}")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), f"{place} has {len(ours)} items, not {len(theirs)}"
        for index, pair in enumerate(zip(ours, theirs)):
            assert_covers(*pair, f"{place}[{index}]")
    else:
        assert ours == theirs, f"{place}: {ours!r} is not {theirs!r}"


def decode(tool: str, reply: Json) -> Json:
    [block] = reply["result"]["content"]
    text = block["text"]
    assert not reply["result"].get("isError"), text
    assert "\\u" not in text, "text beyond ASCII is escaped"
    if tool == "ragflow_retrieval":
        return json.loads(text)
    return [json.loads(line) for line in text.split("\n")] if text else []


def pages_have_their_full_size(result: Json, call: Call, cases: dict[str, Json]) -> None:
    assert result == [], "all 105 datasets fit on the first page of 1,000"
    recorded = cases["datasets_defaults"]["result"] + cases["datasets_page_size_over_100_is_clamped"]["result"]
    assert_covers(call("ragflow_list_datasets", page_size=1000), recorded)


def embedding_groups_are_merged(result: Json, call: Call, cases: dict[str, Json]) -> None:
    chunks = []
    for dataset in cases["api_key_header"]["result"]:
        chunks += call("ragflow_retrieval", question="refund", dataset_ids=[dataset["id"]])["chunks"]
    best = sorted(chunks, key=lambda chunk: -chunk["similarity"])[:10]
    assert len({chunk["dataset_id"] for chunk in best}) == 3
    assert_covers(result["chunks"], best)
    assert [group["dataset_count"] for group in result["query_info"]["embedding_groups"]] == [1, 2]


# Where the recording shows a defect, the check of its mend.
MENDED = {
    "datasets_page_size_over_100_is_clamped": pages_have_their_full_size,
    "retrieval_omitted_ids_mixed_embeddings": embedding_groups_are_merged,
}


def replay(case: Json, cases: dict[str, Json], origin: str, backend: str) -> int:
    """Gives the number of backend requests."""

    def send(tool: str, arguments: Json) -> tuple[int, Json]:
        return rpc(origin, case["headers"], "tools/call", {"name": tool, "arguments": arguments})

    name = case["name"]
    fetch(backend, "/_requests", {})
    status, reply = send(case["tool"], case["arguments"])
    requests = len(fetch(backend, "/_requests", {})[1])
    assert status == case.get("http_status", 200), f"HTTP {status}: {reply}"
    assert requests <= BUDGETS.get(name, case["backend_requests"]), f"{requests} backend requests"
    assert "ragflow-alice" not in str(reply) and "ragflow-bob" not in str(reply) and "ragflow-wrong" not in str(reply)
    if status != 200:
        assert reply == case["result"], reply
    elif name in MENDED:
        MENDED[name](decode(case["tool"], reply), lambda tool, **it: decode(tool, send(tool, it)[1]), cases)
    elif case["is_error"]:
        assert reply["result"]["isError"] and CAUSES[name] in reply["result"]["content"][0]["text"], reply
    else:
        assert_covers(decode(case["tool"], reply), case["result"])
    return requests


def main(program: str, reference: Path) -> None:
    recording = json.loads((reference / "recorded.json").read_text(encoding="utf-8"))
    cases = {case["name"]: case for case in recording["cases"]}
    passed = 0
    with ExitStack() as stack:
        backend = stack.enter_context(stand_in(reference, recording["stub_args"]))
        origins = {mode: stack.enter_context(server([program], backend, mode))[0] for mode in ("self-host", "host")}
        for origin in origins.values():
            assert rpc(origin, {"api_key": "ragflow-alice"}, "tools/list", {})[1]["result"]["tools"]
        for name, case in cases.items():
            try:
                requests = replay(case, cases, origins[case["mode"]], backend)
            except AssertionError as error:
                print(f"FAILED  {name}: {error}")
                continue
            verdict = "mended" if name in MENDED else "same"
            print(f"{verdict:7} {name}: {requests} backend requests (the original: {case['backend_requests']})")
            passed += 1
    print(f"ragflow: {passed} of {len(cases)} recorded exchanges pass")
    sys.exit(0 if passed == len(cases) == 27 else 1)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
