// Uses the page as a visitor would. Arguments: Chromium, the server's program and the page's origin.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const [executablePath, counter, origin] = process.argv.slice(2);
const server = spawn(counter, ["127.0.0.1:0", origin], { stdio: ["ignore", "pipe", "inherit"] });
process.on("exit", () => server.kill());
const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
const printed = async () => (await lines.next()).value;

const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-proxy-server"];
const browser = await chromium.launch({ executablePath, args });
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  const crashes = [];
  page.on("pageerror", (error) => crashes.push(error));
  const result = () => page.locator("#result:not(:empty)").textContent();
  const progress = () => page.locator("#progress").evaluate((bar) => [bar.value, bar.max]);
  const call = async (input) => {
    await page.fill("#input", input);
    await page.click("#call");
  };

  await page.goto(origin);
  await page.fill("#url", await printed());
  await page.click("#list");
  assert.equal(await result(), "Tools: 1");
  assert.deepEqual(await page.locator("option").allTextContents(), ["count"]);
  console.log("ok: lists the tools of another origin");

  await call('{"to": 3}');
  assert.equal(await result(), "Counted to 3.");
  assert.deepEqual(await progress(), [3, 3]);
  assert.equal(await printed(), "stopped at 3");
  console.log("ok: calls a tool, with progress");

  // This count takes a day, so its progress can only have come as a stream.
  await call('{"to": 1000000}');
  await page.waitForFunction(() => document.querySelector("#progress").value >= 5);
  await page.click("#cancel");
  assert.match(await result(), /^Error: .*cancelled/);
  assert.match(await printed(), /^stopped at \d{1,4}$/);
  console.log("ok: streams progress, and a cancel stops the server's handler");

  await call('{"to": "three"}');
  assert.match(await result(), /^Error: .*three/);
  await call("{");
  assert.match(await result(), /^Error: .*JSON/);
  console.log("ok: shows why arguments are wrong");

  // This request is never answered, so only a timer can end it. The page gets a clock that we move.
  await page.clock.install();
  await page.reload();
  await page.route("**/mcp", () => {});
  await page.fill("#url", `${origin}/mcp`);
  const asked = page.waitForRequest("**/mcp");
  await page.click("#list");
  await asked;
  await page.clock.runFor(61_000);
  assert.match(await result(), /^Error: .*\b60 ?s/);
  console.log("ok: a silent server meets the deadline");

  assert.deepEqual(crashes, []);
} finally {
  await browser.close();
}
server.kill();
await once(server, "exit");
