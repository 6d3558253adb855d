// Calls the fixture server with a TypeScript SDK: client.mjs MAJOR REVISION TRANSPORT SERVER.
import assert from "node:assert/strict";

const [major, revision, transportName, server] = process.argv.slice(2);
const load = async (...names) => Object.assign({}, ...(await Promise.all(names.map((name) => import(name)))));
const sdk =
  major === "1"
    ? await load(
        ...["client/index", "client/stdio", "client/sse", "client/streamableHttp", "types"].map(
          (name) => `@modelcontextprotocol/sdk/${name}.js`,
        ),
      )
    : await load("@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio");

const transport = {
  stdio: () => new sdk.StdioClientTransport({ command: server }),
  http: () => new sdk.StreamableHTTPClientTransport(new URL(server)),
  sse: () => new sdk.SSEClientTransport(new URL(server)),
}[transportName]();

const client = new sdk.Client(
  { name: "interop", version: "1" },
  {
    capabilities: { elicitation: {}, sampling: {} },
    versionNegotiation: { mode: revision >= "2026" ? "auto" : "legacy" },
  },
);
// The SDKs report what they cannot parse and carry on, which must not pass for success.
const complaints = [];
client.onerror = (error) => complaints.push(error);
client.setRequestHandler(major === "1" ? sdk.ElicitRequestSchema : "elicitation/create", ({ params }) => {
  const [field] = Object.keys(params.requestedSchema.properties);
  return { action: "accept", content: { [field]: { name: "Zoë", color: "green" }[field] } };
});
client.setRequestHandler(major === "1" ? sdk.CreateMessageRequestSchema : "sampling/createMessage", () => ({
  role: "assistant",
  model: "test",
  content: { type: "text", text: "Paris" },
}));

// Version 1 tells only its transport which revision it agreed on.
let agreed;
const setVersion = transport.setProtocolVersion?.bind(transport);
transport.setProtocolVersion = (version) => setVersion?.((agreed = version)) ?? (agreed = version);
await client.connect(transport);
assert.equal(client.getNegotiatedProtocolVersion?.() ?? agreed, revision);

const call = (name, args = {}, options = undefined) =>
  client.callTool({ name, arguments: args }, ...(major === "1" ? [undefined, options] : [options]));
const text = async (...args) => {
  const result = await call(...args);
  assert(!result.isError, JSON.stringify(result));
  return result.content[0].text;
};

assert((await client.listTools()).tools.some(({ name }) => name === "add"));
assert.deepEqual((await call("add", { a: 2, b: 3 })).structuredContent, { sum: 5 });
const wrong = await call("add", { a: "two", b: 3 });
assert(wrong.isError);
assert.match(wrong.content[0].text, /a: invalid type/);
assert.equal(await text("test_custom_header", { region: " 世界 " }), " 世界 ");
assert.match((await client.readResource({ uri: "test://template/7/data" })).contents[0].text, /Data for ID: 7/);
const prompt = await client.getPrompt({ name: "test_prompt_with_arguments", arguments: { arg1: "x", arg2: "y" } });
assert.match(prompt.messages[0].content.text, /arg2='y'/);

const seen = [];
await text("test_tool_with_progress", {}, { onprogress: ({ progress }) => seen.push(progress) });
assert.deepEqual(seen, [0, 50, 100]);
assert.equal(await text("test_sampling", { prompt: "?" }), "LLM response: Paris");
assert.equal(await text("test_input_required_result_multi_round"), "Zoë likes green");
assert.match(await text("test_reconnection"), /closed/);
assert.deepEqual(complaints, []);
await client.close();
