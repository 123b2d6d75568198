import assert from "node:assert/strict";
import { test } from "node:test";
import { Auction } from "../auction.js";
import { orThrow } from "../client.js";
import { startNode } from "./dev-node.js";

await test("a lot closes after 30 minutes, unless it is extended or withdrawn", async (t) => {
  const { duehook, advance, destination } = await startNode(t);
  const auction = new Auction(duehook);
  await destination("auction", auction.onClosing);
  for (const lot of ["lamp", "clock", "vase"]) await auction.open(lot);

  await advance("29m");
  assert.equal(auction.closed.size, 0);
  assert.ok(await auction.bid("clock"));
  assert.ok(await auction.withdraw("vase"));
  assert.equal(await auction.bid("vase"), undefined);
  await advance("1m");
  assert.deepEqual([...auction.closed], ["lamp"]);
  await advance("1h");
  assert.deepEqual([...auction.closed], ["lamp", "clock"]);
});

await test("a bid after the close is refused, although the webhook is late", async (t) => {
  const { duehook, advance, destination } = await startNode(t);
  const auction = new Auction(duehook);
  await destination("auction", auction.onClosing);
  const { url } = orThrow(
    await duehook.GET("/v1/destinations/{name}", { params: { path: { name: "auction" } } }),
  );
  const body = { origin: new URL(url ?? "").origin, paused: true };
  orThrow(await duehook.PUT("/v1/flows/{name}", { params: { path: { name: "late" } }, body }));
  await auction.open("lamp");

  await advance("31m");
  assert.equal(auction.closed.size, 0);
  assert.equal(await auction.bid("lamp"), undefined);
});
