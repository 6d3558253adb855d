// Calls two copies of the Worker, which share nothing but their state key: check.mjs URL URL.
import assert from "node:assert/strict";
import http from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const urls = process.argv.slice(2);

// The client's requests go to each of `servers` in turn. `refusal` matches the one error that a test brings about.
async function connect(t, revision, servers = urls, refusal = undefined) {
  let sent = 0;
  const transport = new StreamableHTTPClientTransport(new URL(servers[0]), {
    fetch: (_, init) => fetch(servers[sent++ % servers.length], init),
  });
  const versionNegotiation = { mode: revision >= "2026" ? "auto" : "legacy" };
  const client = new Client({ name: "check", version: "1" }, { capabilities: { elicitation: {} }, versionNegotiation });
  client.setRequestHandler("elicitation/create", ({ params }) => {
    const [field] = Object.keys(params.requestedSchema.properties);
    return { action: "accept", content: { [field]: { name: "Zoë", town: "Köln" }[field] } };
  });
  // The SDK reports what it cannot parse and carries on, which must not pass for success.
  const complaints = [];
  client.onerror = (error) => error.name === "AbortError" || refusal?.test(error.message) || complaints.push(error);
  t.after(async () => {
    await client.close();
    assert.deepEqual(complaints, []);
  });
  await client.connect(transport);
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  return client;
}

async function call(client, name, args = {}, options = undefined) {
  const { isError, content } = await client.callTool({ name, arguments: args }, options);
  return `${isError ? "error: " : ""}${content[0].text}`;
}

// Sends a ping as no SDK would. A body that is given is left unfinished.
function post(headers, unfinished = undefined) {
  return new Promise((resolve, reject) => {
    const options = { method: "POST", agent: false, headers: { "content-type": "application/json", ...headers } };
    const request = http.request(urls[0], options).on("error", reject);
    request.on("response", async (response) => {
      resolve({ status: response.statusCode, body: await json(response) });
      request.destroy();
    });
    unfinished ? request.write(unfinished) : request.end('{"jsonrpc":"2.0","id":1,"method":"ping"}');
  });
}

async function eventually(condition) {
  while (!(await condition())) await setTimeout(50);
}

for (const revision of ["2025-11-25", "2026-07-28"]) {
  test(`a client of ${revision} lists and calls the tools`, async (t) => {
    const client = await connect(t, revision);
    const { tools } = await client.listTools();
    assert.deepEqual(tools.map(({ name }) => name), ["echo", "sleep", "greet"]);
    assert.deepEqual(tools[0].inputSchema.required, ["text"]);
    for (const text of ["", " 世界\n", "é".repeat(400_000)]) assert.equal(await call(client, "echo", { text }), text);
    assert.match(await call(client, "echo", { text: 1 }), /^error: .*text: invalid type/);
    await assert.rejects(call(client, "other"), { code: -32602 });
  });

  test(`calls of ${revision} await JavaScript at the same time`, async (t) => {
    const client = await connect(t, revision);
    const calls = Array.from({ length: 20 }, (_, index) => call(client, "sleep", { milliseconds: 200 - 10 * index }));
    assert.deepEqual(await Promise.all(calls), Array(20).fill("awake"));
  });
}

test("the rounds of one call may reach different copies", async (t) => {
  assert.equal(await call(await connect(t, "2026-07-28"), "greet"), "Hello, Zoë of Köln!");
});

test("a client of 2025 is told that it cannot be asked", async (t) => {
  assert.match(await call(await connect(t, "2025-11-25"), "greet"), /^error: .*session/);
});

// The calls would sleep for longer than the test may take.
test("hanging up frees the call's place", { timeout: 60_000 }, async (t) => {
  const client = await connect(t, "2026-07-28", [urls[0]], /limit of 64/);
  const controller = new AbortController();
  const sleep = () => call(client, "sleep", { milliseconds: 65_000 }, { signal: controller.signal });
  const calls = Array.from({ length: 65 }, sleep);
  await assert.rejects(Promise.race(calls), /limit of 64/);
  controller.abort();
  await Promise.allSettled(calls);
  await eventually(async () => (await post({})).status === 200);
});

test("only the Worker's own host is served, and no foreign page", async () => {
  assert.equal((await post({ host: "mcp.example.com" })).status, 200);
  assert.equal((await post({ host: "other.example.com" })).status, 403);
  assert.equal((await post({ origin: "https://other.example.com" })).status, 403);
});

test("a body past the limit is refused before it ends", async () => {
  const { status, body } = await post({}, " ".repeat((1 << 20) + 1));
  assert.equal(status, 413);
  assert.match(body.error.message, /1048576/);
});
