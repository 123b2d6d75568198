// How to test retries, schedules and long work with the clock.

import assert from "node:assert/strict";
import { test } from "node:test";
import { orThrow } from "../client.js";
import { startNode } from "./dev-node.js";

await test("an invoice outlasts a day of failures", async (t) => {
  const { duehook, advance, destination } = await startNode(t);
  let status = 500;
  await destination("billing", () => status);
  const body = { to: "billing", delay: "0s", retry: { max_attempts: 72 }, json: { lot: "lamp" } };
  const { id } = orThrow(await duehook.POST("/v1/jobs", { body }));
  const invoice = async () =>
    orThrow(await duehook.GET("/v1/jobs/{id}", { params: { path: { id } } }));

  await advance("1 day");
  assert.equal((await invoice()).state, "retrying");
  assert.ok((await invoice()).attempts > 24);
  status = 204;
  await advance("2h");
  assert.equal((await invoice()).state, "delivered");
});

await test("a month has a catalogue for each day", async (t) => {
  const { duehook, advance, destination } = await startNode(t);
  const days = new Set<string>();
  await destination("press", (_, headers) => {
    days.add(headers["duehook-run-at"].slice(0, 10));
    return 204;
  });
  const body = { to: "press", cron: "0 6 * * *", json: {} };
  orThrow(
    await duehook.PUT("/v1/schedules/{name}", { params: { path: { name: "catalogue" } }, body }),
  );

  await advance("30 days");
  assert.equal(days.size, 30);
});

await test("a seller's next payout waits until the last one is reported done", async (t) => {
  const { duehook, advance, destination } = await startNode(t);
  const tokens = new Map<unknown, string>();
  await destination("bank", (payout, headers) => {
    tokens.set(payout, headers["duehook-ack-url"].replace(/.*\//, ""));
    return 202;
  });
  const flow = { ordered: true, per_key: { rate_per_second: 1 } };
  orThrow(
    await duehook.PUT("/v1/flows/{name}", { params: { path: { name: "payouts" } }, body: flow }),
  );
  for (const [seller, payout] of [
    ["ann", "ann-1"],
    ["ann", "ann-2"],
    ["bob", "bob-1"],
  ]) {
    const body = {
      to: "bank",
      delay: "0s",
      flow: "payouts",
      flow_key: seller,
      ack_within: "8h",
      json: payout,
    };
    orThrow(await duehook.POST("/v1/jobs", { body }));
  }

  await advance("1h");
  assert.deepEqual([...tokens.keys()].sort(), ["ann-1", "bob-1"]);
  const token = tokens.get("ann-1") ?? "";
  orThrow(await duehook.POST("/v1/acks/{token}/done", { params: { path: { token } } }));
  await advance("1s");
  assert.ok(tokens.has("ann-2"));
});
