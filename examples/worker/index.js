// The Worker's entry point, which hands each request to src/lib.rs.
import { Server, initSync } from "./build/worker.js";
import module from "./build/worker_bg.wasm";

initSync({ module });

/** @type {Server | undefined} */
let server;

export default {
  /**
   * @param {Request} request
   * @param {{ STATE_KEY?: string, HOST: string }} env
   * @param {{ waitUntil(promise: Promise<unknown>): void }} context
   * @returns {Promise<Response>}
   */
  fetch(request, env, context) {
    // A Worker gets no random numbers before its first request.
    server ??= new Server(crypto.getRandomValues(new Uint8Array(32)), env.STATE_KEY ?? "", env.HOST);
    const response = server.fetch(request);
    // This gives Rust the time to cancel the call of a client that hangs up.
    context.waitUntil(response);
    return response;
  },
};
