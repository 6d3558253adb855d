"""Checks all that the fixture server says against each revision's JSON Schema: schemas.py SCHEMAS PROGRAM."""

import json
import subprocess
import sys
from pathlib import Path

from jsonschema.validators import validator_for

SCHEMAS, PROGRAM = sys.argv[1:]
CLIENT = {"name": "schemas", "version": "1"}
CAPABILITIES: dict = {"elicitation": {}, "sampling": {}, "roots": {}}
ARGUMENTS = {"a": 1, "b": 2, "region": "eu", "prompt": "?", "message": "?"}
ANSWERS = {
    "elicitation/create": {"action": "accept", "content": {"name": "n", "color": "c", "ok": True, "context": "c"}},
    "sampling/createMessage": {"role": "assistant", "model": "m", "content": {"type": "text", "text": "t"}},
    "roots/list": {"roots": [{"uri": "file:///work"}]},
}


class Peer:
    def __init__(self, revision, server):
        self.schema = json.loads(Path(SCHEMAS, revision, "schema.json").read_text())
        self.revision, self.server, self.checked = revision, server, 0

    def check(self, value, *names):
        """Validates against the first of these definitions that the revision has."""
        section = "$defs" if "$defs" in self.schema else "definitions"
        name = next(name for name in names if name in self.schema[section])
        validator_for(self.schema)({**self.schema, "$ref": f"#/{section}/{name}"}).validate(value)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.server.stdin, flush=True)

    def receive(self):
        message = json.loads(self.server.stdout.readline())
        self.checked += 1
        self.check(message, "JSONRPCMessage")
        if "error" in message:
            self.check(message, "JSONRPCErrorResponse", "JSONRPCError")
        elif "method" in message:
            self.check(message, "ServerRequest" if "id" in message else "ServerNotification")
        return message

    def request(self, method, result_type, **params):
        meta: dict = {"progressToken": "p"}
        if self.revision >= "2026":
            facts = {"protocolVersion": self.revision, "clientCapabilities": CAPABILITIES, "logLevel": "debug"}
            meta |= {f"io.modelcontextprotocol/{name}": value for name, value in facts.items()}
        self.send(id=method, method=method, params={**params, "_meta": meta})
        if result_type is None:
            return self.receive()
        while "method" in (message := self.receive()):
            if "id" in message:
                self.send(id=message["id"], result=ANSWERS[message["method"]])
        result = message.get("result", {})
        if result.get("resultType") == "input_required":
            self.check(result, "InputRequiredResult")
            answers = {key: ANSWERS[question["method"]] for key, question in result["inputRequests"].items()}
            params |= {"inputResponses": answers, "requestState": result["requestState"]}
            return self.request(method, result_type, **params)
        assert ("error" in message) == (result_type == "error"), message
        if result_type != "error":
            self.check(result, result_type)
        return result


def exercise(peer):
    if peer.revision >= "2026":
        peer.request("server/discover", "DiscoverResult")
        peer.request("subscriptions/listen", None, notifications={"toolsListChanged": True})
    else:
        greeting = {"protocolVersion": peer.revision, "capabilities": CAPABILITIES, "clientInfo": CLIENT}
        peer.request("initialize", "InitializeResult", **greeting)
    for tool in peer.request("tools/list", "ListToolsResult")["tools"]:
        if tool["name"] != "until_cancelled":
            lacks_tasks = tool["name"] in ("failing_job", "test_tool_with_task") and peer.revision >= "2026"
            fails = lacks_tasks or tool["name"] == "protocol_error_job"
            peer.request("tools/call", "error" if fails else "CallToolResult", name=tool["name"], arguments=ARGUMENTS)
    for resource in peer.request("resources/list", "ListResourcesResult")["resources"]:
        peer.request("resources/read", "ReadResourceResult", uri=resource["uri"])
    for prompt in peer.request("prompts/list", "ListPromptsResult")["prompts"]:
        arguments = {argument["name"]: "test://value" for argument in prompt.get("arguments", [])}
        lacks_forms = "input_required" in prompt["name"] and peer.revision < "2025-06-18"
        peer.request("prompts/get", "error" if lacks_forms else "GetPromptResult", name=prompt["name"], arguments=arguments)
    peer.request("resources/templates/list", "ListResourceTemplatesResult")
    reference = {"type": "ref/prompt", "name": "test_prompt_with_arguments"}
    peer.request("completion/complete", "CompleteResult", ref=reference, argument={"name": "arg1", "value": "p"})
    peer.request("resources/read", "error", uri="test://missing")
    peer.request("no/such", "error")
    peer.server.stdin.close()
    if peer.revision >= "2026":
        peer.check(peer.receive()["result"], "SubscriptionsListenResult")
        peer.receive()


for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]:
    with subprocess.Popen([PROGRAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as server:
        peer = Peer(revision, server)
        exercise(peer)
    print(f"ok    {peer.checked} messages fit the schema of {revision}")
