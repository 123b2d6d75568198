// A reverse proxy on loopback, with TLS and a path prefix, that sends each request to the next node.

import { execFileSync } from "node:child_process";
import { X509Certificate, createHash } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { createServer } from "node:https";

const PREFIX = "/tools/duehook";
const SELF_SIGNED =
  "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=127.0.0.1";

/**
 * @param {string[]} nodes Their URLs.
 * @returns {Promise<{ url: string, flags: string[], stop: () => void }>} `flags` make Chromium
 *   trust this one certificate.
 */
export async function startProxy(nodes) {
  const pem = execFileSync("openssl", SELF_SIGNED.split(" "), { stdio: "pipe" });
  let turn = 0;
  const server = createServer({ key: pem, cert: pem }, (incoming, outgoing) => {
    const { url, method, headers } = incoming;
    if (!url.startsWith(`${PREFIX}/`)) return outgoing.writeHead(404).end();
    const onward = request(nodes[turn++ % nodes.length], {
      path: url.slice(PREFIX.length),
      method,
      headers,
    });
    onward.on("response", (answer) => {
      // As nginx does when it compresses an answer.
      if (answer.headers.etag) answer.headers.etag = `W/${answer.headers.etag}`;
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    });
    onward.on("error", () => outgoing.destroy());
    incoming.pipe(onward);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const publicKey = new X509Certificate(pem).publicKey.export({ type: "spki", format: "der" });
  const fingerprint = createHash("sha256").update(publicKey).digest("base64");
  return {
    url: `https://127.0.0.1:${server.address().port}${PREFIX}`,
    flags: [`--ignore-certificate-errors-spki-list=${fingerprint}`],
    stop: () => server.close().closeAllConnections(),
  };
}
