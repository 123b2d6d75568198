// Receives webhooks on a free loopback port, and checks their signatures.

import { once } from "node:events";
import { createServer, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { type Duehook, orThrow } from "./client.js";

/** Returns the status to answer with. */
export type Handler = (event: unknown, headers: Record<string, string>) => number;

/** Makes the receiver the destination of that name. */
export async function receive(duehook: Duehook, name: string, handle: Handler): Promise<Server> {
  const webhook = new Webhook(orThrow(await duehook.GET("/v1/signing-secret")).signing_secret);

  async function answer(request: IncomingMessage): Promise<number> {
    const headers = request.headers as Record<string, string>;
    let event: unknown;
    try {
      event = webhook.verify(await buffer(request), headers);
    } catch {
      return 401;
    }
    return handle(event, headers);
  }

  const server = createServer((request, response) => {
    void answer(request).then((status) => response.writeHead(status).end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const body = { url: `http://127.0.0.1:${String((server.address() as AddressInfo).port)}/hooks` };
  orThrow(await duehook.PUT("/v1/destinations/{name}", { params: { path: { name } }, body }));
  return server;
}
