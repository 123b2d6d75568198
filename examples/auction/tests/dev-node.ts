// Gives a test a `duehook dev` of its own, on a free port.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { connect, type Duehook, orThrow } from "../client.js";
import { type Handler, receive } from "../receiver.js";

export interface DevNode {
  duehook: Duehook;
  advance: (span: string) => Promise<void>;
  /** Makes a destination whose receiver lasts as long as the test. */
  destination: (name: string, handle: Handler) => Promise<void>;
}

export async function startNode(test: TestContext): Promise<DevNode> {
  const cwd = await mkdtemp(join(tmpdir(), "duehook-"));
  // A developer's own settings must not reach the node.
  const env = { PATH: process.env.PATH, DUEHOOK_LISTEN: "127.0.0.1:0", DUEHOOK_LOG: "error" };
  const node = spawn("duehook", ["dev"], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(node, "close");
  test.after(async () => {
    node.kill("SIGKILL");
    await ended;
    await rm(cwd, { recursive: true });
  });

  const [line] = (await Promise.race([
    once(createInterface(node.stdout), "line"),
    ended,
  ])) as unknown[];
  assert.ok(typeof line === "string", "duehook dev did not start");
  const apiKey = await readFile(join(cwd, "duehook-data/dev.key"), "utf8");
  const duehook = connect(line.replace("listening on ", ""), apiKey.trim());
  return {
    duehook,
    async advance(span) {
      orThrow(await duehook.POST("/v1/dev/clock", { body: { advance: span } }));
    },
    async destination(name, handle) {
      const server = await receive(duehook, name, handle);
      test.after(() => server.close());
    },
  };
}
