import { after } from "node:test";
import { startProxy } from "./proxy.js";
import { scenarios } from "./scenarios.js";
import { playAll } from "./scene.js";

const proxy = await startProxy(process.env.DUEHOOK_NODES.split(" "));
after(proxy.stop);

const chosen = scenarios.filter(({ options }) => options.onCluster);
playAll("a cluster, behind a proxy with TLS and a path prefix", chosen, proxy);
