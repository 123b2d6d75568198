// The API reference at /docs.

import assert from "node:assert/strict";
import { scenario } from "./scene.js";

scenario("the reference has every operation and webhook, and no dead link", async (scene) => {
  const { page } = scene;
  const yaml = await (await page.request.get("openapi.yaml")).text();
  const operations = [...yaml.matchAll(/operationId: (\w+)/g)].map(([, id]) => id);
  await page.goto("docs#receive_delivery");
  await scene.sees("webhook-signature", page.locator("#receive_delivery"));
  const { y } = await page.locator("#receive_delivery").boundingBox();
  assert(Math.abs(y) < 2, `the anchor is at ${y}`);

  const ids = await page.locator("[id]").evaluateAll((all) => all.map(({ id }) => id));
  const links = await page
    .locator('a[href^="#"]')
    .evaluateAll((all) => all.map(({ hash }) => hash.slice(1)));
  assert(operations.includes("create_job"));
  assert.deepEqual(
    [...operations, ...links].filter((id) => id && !ids.includes(id)),
    [],
  );

  const create = page.locator("#create_job");
  for (const text of [
    "api_key: write",
    "Idempotency-Key",
    "max_lateness",
    "curl -X POST",
    '"state": "scheduled"',
  ]) {
    await scene.sees(text, create);
  }
  await create.getByText("Common errors").click();
  await scene.sees("A field or a parameter is refused", create);
});

scenario("the reference's filter narrows it, and gives way to a link", async (scene) => {
  const { page } = scene;
  await page.goto("docs");
  await scene.fill({ Filter: "PUT flows" });
  assert.deepEqual(await page.locator("h3:visible").allTextContents(), [
    "Create or replace a flow",
  ]);
  await page.locator("#put_flow").getByRole("link", { name: "Flow", exact: true }).first().click();
  await scene.sees("backlog", page.locator("#schema-Flow"));
  await scene.fill({ Filter: "xylophone" });
  await scene.sees("Nothing matches");
});

scenario("the filter knows the fields, and no sample would be refused", async (scene) => {
  const { page } = scene;
  await page.goto("docs");
  await scene.sees(
    "counts from now",
    page.locator("article", { hasText: "/extend" }).filter({ hasText: "expiries" }),
  );
  const samples = await page.locator(".examples pre").allTextContents();
  assert(samples.length > 100);
  assert.deepEqual(
    samples.filter((text) => /-d 'null'|"max_attempts": ?0/.test(text)),
    [],
  );

  const expected = {
    cron: "put_schedule",
    timezone: "put_schedule",
    quota: "update_tenant",
    idempotency: "create_job",
    heartbeat: "put_expiry",
  };
  for (const [word, id] of Object.entries(expected)) {
    await scene.fill({ Filter: word });
    assert(await page.locator(`#${id}`).isVisible(), word);
    assert(await page.locator("#list_flows").isHidden(), word);
  }
});
