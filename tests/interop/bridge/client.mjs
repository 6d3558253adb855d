// Uses server-everything or server.py with the TypeScript SDK: client.mjs REVISION NAME CHECKS (URL | COMMAND...).
import assert from "node:assert/strict";
import { EventEmitter, on, once } from "node:events";
import { Client, LOG_LEVEL_META_KEY, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [revision, name, wanted, server, ...args] = process.argv.slice(2);
const isStateless = revision >= "2026";
const watched = "demo://resource/dynamic/text/2";

const client = new Client(
  { name: "interop", version: "1" },
  {
    capabilities: { elicitation: {}, sampling: {}, roots: {} },
    versionNegotiation: { mode: isStateless ? "auto" : "legacy" },
  },
);
// The SDK reports what it cannot parse and carries on, which must not pass for success.
const complaints = [];
client.onerror = (error) => complaints.push(error);
client.setRequestHandler("elicitation/create", ({ params }) => {
  assert.match(params.message, /^Please provide inputs/);
  return { action: "accept", content: { name: "Zoë" } };
});
client.setRequestHandler("sampling/createMessage", ({ params }) => ({
  role: "assistant",
  model: "test",
  content: { type: "text", text: params.messages[0].content.text.toUpperCase() },
}));
client.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///home/zoe/notes" }] }));
const news = new EventEmitter();
client.setNotificationHandler("notifications/message", ({ params }) => news.emit("log", params.data.msg ?? params.data));
client.setNotificationHandler("notifications/resources/updated", ({ params }) => news.emit("update", params.uri));
const patience = () => ({ signal: AbortSignal.timeout(30_000) });

const call = (name, args = {}, options = undefined) => client.callTool({ name, arguments: args }, options);

async function expect(tool, args, words, options = undefined) {
  const result = await call(tool, args, options);
  assert(!result.isError && result.content.some(({ text }) => text.includes(words)), JSON.stringify(result));
}

const checks = {
  async tools() {
    assert.equal(client.getServerVersion().name, name);
    const { tools } = await client.listTools();
    assert.deepEqual(tools.find(({ name }) => name === "get-sum").inputSchema.required, ["a", "b"]);
    await expect("get-sum", { a: 2 ** 53 - 2, b: 1 }, "is 9007199254740991.");
    assert((await call("get-sum", { a: "two", b: 1 })).isError);
  },
  // JavaScript can write these digits, but the SDK would round them on reading. So they come back as text.
  big_number: () => expect("get-sum", { a: JSON.rawJSON("9007199254740993"), b: 0 }, "is 9007199254740993."),
  async resources() {
    const { resources } = await client.listResources();
    assert(resources.some(({ uri }) => uri === "demo://resource/static/document/features.md"));
    const { resourceTemplates } = await client.listResourceTemplates();
    assert(resourceTemplates.some(({ uriTemplate }) => uriTemplate === "demo://resource/dynamic/text/{resourceId}"));
    const { type, uri } = (await call("get-resource-links", { count: 2 })).content.at(-1);
    assert.deepEqual([type, uri], ["resource_link", watched]);
    assert.match((await client.readResource({ uri })).contents[0].text, /^Resource 2: This is a plaintext resource/);
  },
  async prompts() {
    assert((await client.listPrompts()).prompts.some(({ name }) => name === "completable-prompt"));
    const prompt = await client.getPrompt({ name: "completable-prompt", arguments: { department: "Sales", name: "Eve" } });
    assert.equal(prompt.messages[0].content.text, "Please promote Eve to the head of the Sales team.");
  },
  async completion() {
    const { completion } = await client.complete({
      ref: { type: "ref/prompt", name: "completable-prompt" },
      argument: { name: "name", value: "E" },
      context: { arguments: { department: "Sales" } },
    });
    assert.deepEqual(completion.values, ["Eve"]);
  },
  async progress() {
    const seen = [];
    // The SDK reports each round of questions as progress of its own, which has no total.
    const onprogress = ({ progress, total }) => total && seen.push(`${progress}/${total}`);
    await expect("trigger-long-running-operation", { duration: 0.3, steps: 3 }, "completed", { onprogress });
    assert.deepEqual(seen, ["1/3", "2/3", "3/3"]);
  },
  async logs() {
    const lines = on(news, "log", patience());
    if (!isStateless) await client.setLoggingLevel("debug");
    const _meta = isStateless ? { [LOG_LEVEL_META_KEY]: "debug" } : {};
    await client.callTool({ name: "toggle-simulated-logging", arguments: {}, _meta });
    for await (const [line] of lines) if (/level.message/.test(line)) break;
  },
  async subscriptions() {
    const update = once(news, "update", patience());
    await (isStateless ? client.listen({ resourceSubscriptions: [watched] }) : client.subscribeResource({ uri: watched }));
    await call("toggle-subscriber-updates");
    assert.deepEqual(await update, [watched]);
  },
  elicitation: () => expect("trigger-elicitation-request", {}, "Zoë"),
  sampling: () => expect("trigger-sampling-request", { prompt: "say this aloud" }, "SAY THIS ALOUD"),
  roots: () => expect("get-roots-list", {}, "file:///home/zoe/notes"),
};

await client.connect(
  server.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(server))
    : new StdioClientTransport({ command: server, args }),
);
assert.equal(client.getNegotiatedProtocolVersion(), revision);
for (const check of wanted.split(" ")) {
  console.log("checking", check);
  await checks[check]();
}
assert.deepEqual(complaints, []);
await client.close();
