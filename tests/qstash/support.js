// Each test has a tenant and a receiver of its own. `scripts/check-qstash` provides the node.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, Receiver } from "@upstash/qstash";

const NODE = process.env.QSTASH_URL;
const PATIENCE_MS = 20_000;
assert.ok(NODE, "without QSTASH_URL, the SDK would call Upstash");

export const OFFLINE = { devMode: false, enableTelemetry: false, retry: false };

// The SDK logs every refusal as well as throwing it.
console.error = () => {};

/** Resolves to the first result that is truthy. */
export async function until(probe) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const found = await probe();
    if (found) return found;
    assert.ok(Date.now() < deadline, `waited in vain for ${probe}`);
    await sleep(30);
  }
}

/** Compares only the fields that are expected. */
export function assertFields(actual, expected) {
  const names = Object.keys(expected);
  assert.deepEqual(Object.fromEntries(names.map((name) => [name, actual[name]])), expected);
}

export function receiverOf({ current, next }) {
  return new Receiver({ currentSigningKey: current, nextSigningKey: next, devMode: false });
}

async function request(token, method, path, body) {
  const headers = { authorization: `Bearer ${token}` };
  const answer = await fetch(NODE + path, { method, headers, body: JSON.stringify(body) });
  assert.ok(answer.ok, `${method} ${path}: ${answer.status}`);
  return answer.json();
}

/** Verifies each delivery with the SDK. It answers 500 to a path that starts with `/fail`. */
class Inbox {
  deliveries = [];
  unverified = [];
  server = createServer((request, response) => this.#receive(request, response));

  async open(receiver) {
    this.receiver = receiver;
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.origin = `http://127.0.0.1:${this.server.address().port}`;
  }

  url(target) {
    return this.origin + target;
  }

  at(target) {
    return this.deliveries.filter((delivery) => delivery.target === target);
  }

  async wait(target, count = 1) {
    await until(() => this.at(target).length >= count);
    return this.at(target);
  }

  async #receive(request, response) {
    const { method, headers, url: target } = request;
    const [body, signature] = [await text(request), headers["upstash-signature"]];
    await this.receiver
      .verify({ signature, body, url: this.url(target) })
      .catch((error) => this.unverified.push(`${target}: ${error}`));
    const id = headers["upstash-message-id"];
    this.deliveries.push({ id, method, target, headers, body, signature });
    response.writeHead(target.startsWith("/fail") ? 500 : 200).end("noted");
  }
}

export function scenario(name, play) {
  test(name, async () => {
    const admin = (...rest) => request(process.env.DUEHOOK_ADMIN_TOKEN, ...rest);
    const { id, api_key: token } = await admin("POST", "/v1/admin/tenants", { name: "javascript" });
    const call = (...rest) => request(token, ...rest);
    const connect = (options) => new Client({ baseUrl: NODE, token, ...OFFLINE, ...options });
    const inbox = new Inbox();
    await inbox.open(receiverOf(await call("GET", "/v2/keys")));
    try {
      await play({ client: connect(), inbox, call, connect, token });
      assert.deepEqual(inbox.unverified, []);
    } finally {
      // Nothing may be sent to the receiver's port once that is free for others.
      await admin("PATCH", `/v1/admin/tenants/${id}`, { suspended: true });
      inbox.server.close().closeAllConnections();
    }
  });
}
