// An echo server on the TypeScript SDK: on stdio, or on HTTP if PORT is set.

import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler, fromJsonSchema } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

function echoServer() {
  const server = new McpServer({ name: "echo", version: "1" });
  const inputSchema = fromJsonSchema({ type: "object", properties: { message: { type: "string" } } });
  server.registerTool("echo", { inputSchema }, ({ message }) => ({
    content: [{ type: "text", text: `Echo: ${message}` }],
  }));
  return server;
}

if (process.env.PORT) {
  createServer(toNodeHandler(createMcpHandler(echoServer))).listen(Number(process.env.PORT), "127.0.0.1");
} else {
  serveStdio(echoServer);
}
