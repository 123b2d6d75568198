// Every public method of the JavaScript SDK, apart from Workflow and the LLM and email helpers.

import assert from "node:assert/strict";
import { describe } from "node:test";

import { Client, SignatureError } from "@upstash/qstash";

import { assertFields, OFFLINE, receiverOf, scenario, until } from "./support.js";

const YEARLY = "0 0 1 1 *";

const ids = (messages) => messages.map((message) => message.messageId);

/** Publishes messages that fail for good, and resolves to their dead letters in the same order. */
async function bury(client, messages) {
  const sent = ids(await client.batch(messages.map((message) => ({ retries: 0, ...message }))));
  return until(async () => {
    const { messages: dead } = await client.dlq.listMessages();
    const letters = sent.map((id) => dead.find((letter) => letter.messageId === id));
    return letters.every(Boolean) && letters;
  });
}

describe("the JavaScript SDK", { concurrency: 4 }, () => {
  scenario("publishes text and JSON, with the client's headers", async ({ connect, inbox }) => {
    const client = connect({ headers: { "X-Shop": "north", "X-Order": "none" } });
    const { messageId } = await client.publish({
      url: inbox.url("/a//b%2Fc?x=1&y=%20"),
      method: "PATCH",
      body: "grüße",
      headers: { "X-Order": "7", "Content-Type": "text/csv" },
    });
    const [got] = await inbox.wait("/a//b%2Fc?x=1&y=%20");
    assertFields(got, { id: messageId, method: "PATCH", body: "grüße" });
    assertFields(got.headers, {
      "x-shop": "north",
      "x-order": "7",
      "content-type": "text/csv",
      "upstash-retried": "0",
      authorization: undefined,
    });

    await client.publishJSON({ url: inbox.url("/json"), body: { order: 7 } });
    const [json] = await inbox.wait("/json");
    assert.deepEqual(
      [json.body, json.headers["content-type"]],
      ['{"order":7}', "application/json"],
    );
  });

  scenario("is set up from the environment", async ({ inbox, token }) => {
    process.env.QSTASH_TOKEN = token;
    const { messageId } = await Client.fromEnv(OFFLINE).publish({ url: inbox.url("/") });
    assertFields((await inbox.wait("/"))[0], { id: messageId, body: "" });
  });

  scenario("reads a message back, and runs it now", async ({ client, inbox }) => {
    const notBefore = Math.floor(Date.now() / 1000) + 3600;
    const { messageId } = await client.publishJSON({
      url: inbox.url("/later"),
      body: [1],
      notBefore,
      timeout: 90,
      label: ["red", "blue"],
      flowControl: { key: "mail", parallelism: 3, ratePerSecond: 5, period: "1d" },
    });
    assertFields(await client.messages.get(messageId), {
      messageId,
      body: "[1]",
      header: { "Content-Type": ["application/json"] },
      notBefore: notBefore * 1000,
      maxRetries: 3,
      callerIp: "127.0.0.1",
      label: "red",
      labels: ["red", "blue"],
      flowControlKey: "mail",
      parallelism: 3,
      ratePerSecond: 5,
      period: 86400,
    });
    await client.messages.runNow(messageId);
    await inbox.wait("/later");
    await until(async () => (await client.logs({ filter: { state: "DELIVERED" } })).logs.length);
    await assert.rejects(client.messages.runNow(messageId), { status: 404 });
  });

  scenario("runs a retry now, which counts as one of the retries", async ({ client, inbox }) => {
    const { messageId } = await client.publish({
      url: inbox.url("/fail"),
      retries: 1,
      retryDelay: "3600000",
    });
    await until(async () => (await client.logs({ filter: { state: "RETRY" } })).logs.length);
    await client.messages.runNow(messageId);
    assert.equal((await inbox.wait("/fail", 2))[1].headers["upstash-retried"], "1");
    await until(async () => (await client.dlq.listMessages()).messages.length);
  });

  scenario("publishes batches, and deduplicates", async ({ client, inbox }) => {
    const endpoints = [{ url: inbox.url("/a") }, { url: inbox.url("/b") }];
    await client.urlGroups.addEndpoints({ name: "pair", endpoints });
    const [plain, group, repeated] = await client.batch([
      { url: inbox.url("/plain"), deduplicationId: "d", headers: { "X-Order": "7" } },
      { urlGroup: "pair", queueName: "line", body: "both" },
      { url: inbox.url("/never"), deduplicationId: "d" },
    ]);
    assert.deepEqual(repeated, { messageId: plain.messageId, deduplicated: true });
    assert.equal((await inbox.wait("/plain"))[0].headers["x-order"], "7");
    assert.deepEqual(ids(group), [(await inbox.wait("/a"))[0].id, (await inbox.wait("/b"))[0].id]);

    const message = { url: inbox.url("/json"), body: { n: 1 }, contentBasedDeduplication: true };
    const [first] = await client.batchJSON([message]);
    assertFields((await inbox.wait("/json"))[0], { id: first.messageId, body: '{"n":1}' });
    assert.deepEqual(await client.publishJSON(message), { ...first, deduplicated: true });
  });

  scenario("cancels by id", async ({ client, inbox }) => {
    const { messages } = client;
    const sent = ids(await client.batch(Array(7).fill({ url: inbox.url("/"), delay: "10d" })));
    assert.deepEqual(await messages.cancel(sent[0]), { cancelled: 1 });
    await assert.rejects(messages.cancel(sent[0]), { status: 404 });
    await messages.delete(sent[1]);
    assert.deepEqual(await messages.cancel(sent.slice(0, 4)), { cancelled: 2 });
    assert.equal(await messages.deleteMany([sent[4], "msg_unknown"]), 1);
    assert.equal(await messages.deleteAll(), 2);
  });

  scenario("cancels by filter, and no more than the count", async ({ client, inbox }) => {
    const url = inbox.url("/");
    await client.urlGroups.addEndpoints({ name: "team", endpoints: [{ url }] });
    const cases = [
      [{ url, label: ["x", "red"] }, { label: ["red", "green"] }],
      [{ url: inbox.url("/one?a=1") }, { url: inbox.url("/one?a=1") }],
      [{ url: inbox.url("/two?a=1") }, { path: ["/two", "/three"], host: "127.0.0.1" }],
      [{ url, queueName: "line" }, { queueName: "line" }],
      [{ url, flowControl: { key: "k", rate: 1 } }, { flowControlKey: ["j", "k"] }],
      [{ urlGroup: "team" }, { urlGroup: "team" }],
    ];
    const all = [...cases.map(([message]) => message), ...Array(103).fill({ url })];
    await client.batch(all.map((message) => ({ ...message, delay: "10d" })));
    const cancel = async (request) => (await client.messages.cancel(request)).cancelled;
    for (const filter of [
      { scheduleId: "none" },
      { callerIp: "127.0.0.2" },
      { host: "127.0.0.2" },
      { fromDate: new Date(Date.now() + 60_000) },
      { toDate: 1000 },
      { label: "red", queueName: "line" },
    ]) {
      assert.equal(await cancel({ filter }), 0, JSON.stringify(filter));
    }
    await assert.rejects(cancel({ filter: { lable: "red" } }), { status: 400, message: /lable/ });
    for (const [, filter] of cases) {
      assert.equal(await cancel({ filter }), 1, JSON.stringify(filter));
    }
    assert.equal(await cancel({ filter: { url }, count: 2 }), 2);
    assert.equal(await cancel({ all: true }), 100);
    assert.equal(await cancel({ all: true }), 1);
  });

  scenario("keeps queues", async ({ client, inbox }) => {
    const queue = client.queue({ queueName: "line" });
    await queue.upsert({ parallelism: 1 });
    await queue.pause();
    await queue.enqueue({ url: inbox.url("/in"), body: "1" });
    await queue.enqueueJSON({ url: inbox.url("/in"), body: 2 });
    assertFields(await queue.get(), { name: "line", parallelism: 1, paused: true, lag: 2 });
    await queue.resume();
    const [first, second] = await inbox.wait("/in", 2);
    assert.deepEqual([first.body, second.body], ["1", "2"]);
    assertFields((await client.queue().list())[0], { name: "line", paused: false });
    await queue.delete();
    assert.deepEqual(await client.queue().list(), []);
  });

  scenario("makes a queue, a key and a URL group from many calls at once", async (given) => {
    const { client, inbox } = given;
    const url = inbox.url("/in");
    const calls = [1, 2, 3, 4, 5, 6].flatMap((n) => [
      client.queue({ queueName: "line" }).enqueue({ url }),
      client.publish({ url, flowControl: { key: "k", parallelism: n } }),
      client.urlGroups.addEndpoints({ name: "team", endpoints: [{ url: inbox.url(`/${n}`) }] }),
    ]);
    await Promise.all(calls);
    assert.equal((await client.urlGroups.get("team")).endpoints.length, 6);
    assert.equal(new Set((await inbox.wait("/in", 12)).map((got) => got.id)).size, 12);
  });

  scenario("keeps URL groups, which were once called topics", async ({ client, inbox }) => {
    const [a, b] = [{ name: "a", url: inbox.origin }, { url: inbox.url("/b") }];
    await client.urlGroups.addEndpoints({ name: "team", endpoints: [a, b] });
    assertFields(await client.topics.get("team"), { name: "team", endpoints: [a, b] });
    await client.urlGroups.removeEndpoints({ name: "team", endpoints: [{ name: "a" }] });
    assert.deepEqual((await client.urlGroups.list())[0].endpoints, [b]);
    const sent = await client.publish({ topic: "team" });
    const [got] = await inbox.wait("/b");
    assert.deepEqual(sent, [{ messageId: got.id, url: b.url }]);
    assert.equal(got.headers["upstash-topic-name"], "team");
    await client.urlGroups.delete("team");
    await assert.rejects(client.urlGroups.get("team"), { status: 404 });
  });

  scenario("keeps schedules", async ({ client, inbox }) => {
    const { schedules } = client;
    const options = {
      destination: inbox.url("/tick"),
      method: "GET",
      body: "{}",
      retries: 1,
      delay: 5,
      queueName: "line",
      callback: inbox.origin,
      failureCallback: inbox.url("/failed"),
    };
    const { scheduleId } = await schedules.create({ ...options, cron: `${YEARLY} `, label: "a" });
    assertFields(await schedules.get(scheduleId), {
      ...options,
      cron: YEARLY,
      header: { "Content-Type": ["application/json"] },
      label: "a",
      isPaused: false,
    });

    await schedules.create({ scheduleId, destination: inbox.url("/tick"), cron: "* * * * * *" });
    assert.equal((await inbox.wait("/tick"))[0].headers["upstash-schedule-id"], scheduleId);
    await schedules.pause({ schedule: scheduleId });
    assertFields((await schedules.list())[0], { scheduleId, isPaused: true, body: undefined });
    await schedules.resume({ schedule: scheduleId });
    assert.equal((await schedules.get(scheduleId)).isPaused, false);
    await schedules.delete(scheduleId);
    assert.deepEqual(await schedules.list(), []);
  });

  scenario("is called back", async ({ client, inbox }) => {
    const [letter] = await bury(client, [
      {
        url: inbox.url("/fail"),
        callback: inbox.url("/each"),
        failureCallback: inbox.url("/last"),
        headers: { "Upstash-Failure-Callback-Forward-X-Kind": "last" },
      },
    ]);
    const [[each], [last]] = [await inbox.wait("/each"), await inbox.wait("/last")];
    const report = { status: 500, body: btoa("noted"), sourceMessageId: letter.messageId };
    assertFields(JSON.parse(each.body), { ...report, dlqId: undefined });
    assertFields(JSON.parse(last.body), { ...report, dlqId: letter.dlqId });
    assert.deepEqual([each.headers["x-kind"], last.headers["x-kind"]], [undefined, "last"]);
  });

  scenario("lists and deletes dead letters", async ({ client, inbox }) => {
    const { dlq } = client;
    const labels = ["a", "b", "c", "d", "d", "e", "f"];
    const messages = labels.map((label) => ({ url: inbox.url("/fail"), label }));
    const letters = await bury(client, messages);
    const dlqIds = letters.map((letter) => letter.dlqId);
    assertFields(letters[0], { responseStatus: 500, responseBody: "noted", label: "a" });
    assert.deepEqual((await dlq.listMessages({ dlqIds: [dlqIds[1]] })).messages, [letters[1]]);
    const page = await dlq.listMessages({ filter: { label: ["a", "c"] }, count: 1 });
    const rest = await dlq.listMessages({ filter: { label: ["a", "c"] }, cursor: page.cursor });
    assert.deepEqual([...page.messages, ...rest.messages], [letters[2], letters[0]]);
    assert.equal(rest.cursor, undefined);

    await dlq.delete(dlqIds[0]);
    await assert.rejects(dlq.delete(dlqIds[0]), { status: 404 });
    assert.deepEqual(await dlq.delete(dlqIds.slice(0, 2)), { deleted: 1 });
    assert.deepEqual(await dlq.deleteMany({ dlqIds: [dlqIds[2]] }), { deleted: 1 });
    assert.deepEqual(await dlq.delete({ filter: { responseStatus: 404 } }), { deleted: 0 });
    assert.deepEqual(await dlq.delete({ filter: { label: "d" } }), { deleted: 2 });
    assert.equal((await dlq.delete({ all: true, count: 1 })).deleted, 1);
    assert.equal((await dlq.listMessages()).messages.length, 1);
  });

  scenario("retries dead letters under their own ids", async ({ client, inbox }) => {
    const { dlq } = client;
    const [one, two] = await bury(client, [
      { url: inbox.url("/fail-1") },
      { url: inbox.url("/fail-2"), label: "second" },
    ]);
    assert.deepEqual(await dlq.retry(one.dlqId), {
      responses: [{ messageId: one.messageId }],
      cursor: undefined,
    });
    const [, again] = await inbox.wait("/fail-1", 2);
    assert.deepEqual([again.id, again.headers["upstash-retried"]], [one.messageId, "0"]);
    const filter = { messageId: one.messageId };
    const anew = await until(async () => (await dlq.listMessages({ filter })).messages[0]);
    assert.equal(anew.dlqId, `${one.messageId}-2`);
    assert.deepEqual((await dlq.retry([one.dlqId])).responses, []);
    assert.deepEqual(await dlq.delete([one.dlqId]), { deleted: 0 });

    assert.deepEqual(ids((await dlq.retry({ filter: { label: "second" } })).responses), ids([two]));
    assert.equal((await dlq.retry({ all: true, count: 1 })).responses.length, 1);
  });

  scenario("reads the log", async ({ client, inbox }) => {
    const [letter] = await bury(client, [
      { url: inbox.url("/fail"), body: "hush", headers: { "X-Card": "hush" }, label: "a" },
      { url: inbox.url("/fail-2"), redact: { body: true, header: true }, body: "hush" },
    ]);
    const { logs } = await client.logs({ messageIds: [letter.messageId] });
    const states = logs.map((log) => log.state);
    assert.deepEqual(states, ["FAILED", "ERROR", "ACTIVE", "CREATED"]);
    assertFields(logs[0], { body: btoa("hush"), header: { "X-Card": ["hush"] }, labels: ["a"] });
    assert.deepEqual((await client.events({ filter: { label: "a" } })).events, logs);
    const hidden = await client.logs({ filter: { path: "/fail-2", count: 1 } });
    assert.equal(hidden.logs.length, 1);
    assert.notEqual(hidden.logs[0].body, btoa("hush"));
    assert.equal((await client.logs({ cursor: hidden.cursor })).logs.length, 7);
  });

  scenario("steers a flow-control key", async ({ client, inbox }) => {
    const { flowControl } = client;
    const limits = { key: "mail", parallelism: 4, rate: 1, period: "1d" };
    await client.batch(Array(2).fill({ url: inbox.url("/mail"), flowControl: limits }));
    await inbox.wait("/mail");
    await flowControl.pause("mail");
    assertFields(await flowControl.get("mail"), { isPaused: true, rateCount: 1, waitListSize: 1 });
    await flowControl.resetRate("mail");
    assert.equal((await flowControl.get("mail")).rateCount, 0);
    await flowControl.resume("mail");
    await inbox.wait("/mail", 2);

    await flowControl.pin("mail", { parallelism: 2, rate: 9, period: 45 });
    await flowControl.unpin("mail", { rate: true });
    assertFields(await flowControl.get("mail"), {
      parallelismMax: 2,
      rateMax: 9,
      ratePeriod: 45,
      isPinnedParallelism: true,
      isPinnedRate: false,
    });
    assert.ok((await flowControl.getGlobalParallelism()).parallelismMax > 0);
  });

  scenario("verifies across a rotation of the keys", async ({ client, inbox, call }) => {
    const { current } = await call("GET", "/v2/keys");
    await client.publish({ url: inbox.url("/before"), body: "x" });
    const [before] = await inbox.wait("/before");
    await call("POST", "/v2/keys/rotate");
    await client.publish({ url: inbox.url("/after"), body: "x" });
    const [after] = await inbox.wait("/after");
    const retired = receiverOf({ current, next: current });
    assert.equal(await retired.verify(before), true);
    await assert.rejects(retired.verify(after), SignatureError);
    await assert.rejects(inbox.receiver.verify({ ...after, body: "y" }), SignatureError);
  });

  scenario("is told what is not supported", async ({ client, inbox }) => {
    const url = inbox.url("/");
    await assert.rejects(client.workflow.cancel("wfr_1"), { status: 400, message: /Workflow/ });
    await assert.rejects(client.publish({ url, headers: { "Upstash-Workflow-RunId": "wfr_1" } }), {
      status: 400,
      message: /Workflow/,
    });
    const queue = client.queue({ queueName: "line" });
    await assert.rejects(queue.enqueue({ url, flowControl: { key: "k", rate: 1 } }), {
      status: 400,
      message: /Upstash-Flow-Control-Key/,
    });
    assert.deepEqual((await client.logs()).logs, []);
  });
});
