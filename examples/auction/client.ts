// The generated client. Its types come from openapi.yaml.

import createClient, { type Client } from "openapi-fetch";
import type { components, paths } from "./duehook.js";

export type Duehook = Client<paths>;

export function connect(baseUrl: string, apiKey: string): Duehook {
  return createClient<paths>({ baseUrl, headers: { authorization: `Bearer ${apiKey}` } });
}

export function orThrow<T>(answer: { data?: T; error?: components["schemas"]["Problem"] }): T {
  if (answer.data === undefined) throw new Error(answer.error?.detail);
  return answer.data;
}
