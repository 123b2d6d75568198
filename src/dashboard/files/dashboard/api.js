// Calls to the HTTP API. Paths are relative, so that a proxy may serve duehook under a prefix.

import { session } from "./session.js";
import { warn } from "./warnings.js";

const TIMEOUT_MS = 30_000;

/** @type {Record<string, string>} By code, where the server's words are meant for a program's author. */
const OWN_WORDS = {
  idempotency_key_reused:
    "An earlier press went through, with the values that the form had then. Close this, and look for its result.",
  internal: "The server failed. Try again, and tell its operator if that goes on.",
  precondition_failed:
    "Someone else has changed or deleted this since you opened it, so nothing was saved. Open it again to see how it stands.",
  rate_limited: "This tenant is over its limit of requests. Try again in a moment.",
  unavailable: "The server cannot reach its database. Try again in a moment.",
  wrong_state: "The job's state has changed, and no longer allows this.",
};

export class ApiError extends Error {
  /**
   * @param {string} detail
   * @param {number} status 0 if there was no answer.
   * @param {Api.FieldError[]} errors
   */
  constructor(detail, status = 0, errors = [], code = "") {
    super(detail);
    this.status = status;
    this.errors = errors;
    this.code = code;
  }
}

/**
 * @param {unknown} error
 * @param {string} code
 */
export function isRefusal(error, code) {
  return error instanceof ApiError && error.code === code;
}

/**
 * For `catch`, where one refusal is an answer like any other.
 * @template Value
 * @param {string} code
 * @param {Value} value
 * @returns {(error: unknown) => Value}
 */
export function ifRefused(code, value) {
  return (error) => {
    if (isRefusal(error, code)) return value;
    throw error;
  };
}

/** Headers with which a write may be repeated after a lost answer, and is still made once. */
export function onlyOnce() {
  return { "idempotency-key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
}

/**
 * Refuses a field in the way that the server does.
 * @param {string} field
 * @param {string} detail
 */
export function invalid(field, detail) {
  return new ApiError(`${field}: ${detail}`, 422, [{ pointer: `/${field}`, detail }]);
}

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @returns {Promise<any>}
 */
export function get(path, query = {}) {
  const search = new URLSearchParams(query).toString();
  return send("GET", search ? `${path}?${search}` : path);
}

/**
 * The first page of a list that holds anything. A page may be empty though more follow.
 * @param {string} path
 * @param {Record<string, string>} query
 * @returns {Promise<Api.List<any>>}
 */
export async function firstFound(path, query) {
  let page = await get(path, query);
  while (page.items.length === 0 && page.next_cursor) {
    page = await get(path, { ...query, cursor: page.next_cursor });
  }
  return page;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object | string} [body] A string is JSON already.
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>}
 */
export async function send(method, path, body, headers) {
  const json = typeof body === "object" ? JSON.stringify(body) : body;
  const { text } = await exchange(method, path, json, headers);
  const answer = text ? JSON.parse(text) : null;
  // A page repeats its reads, and shows their warnings beside what they are about.
  if (method !== "GET") warn(answer?.warnings);
  return answer;
}

/**
 * An answer as text, and the headers for a write that must find the thing unchanged.
 * @param {string} path
 */
export async function read(path) {
  const { text, headers } = await exchange("GET", path);
  // A proxy that compresses the answer marks its tag as weak, and a weak tag matches nothing.
  return { text, unchanged: { "if-match": headers.get("etag")?.replace(/^W\//, "") ?? "*" } };
}

/**
 * @param {string} method
 * @param {string} path
 * @param {string} [body]
 * @param {Record<string, string>} [headers]
 */
async function exchange(method, path, body, headers) {
  const { key } = session;
  let response, answer;
  try {
    response = await fetch(path, {
      method,
      body,
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json", ...headers },
      cache: "no-store",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    answer = await response.text();
  } catch {
    throw new ApiError(
      "The server did not answer. Check your connection, and that duehook is running.",
    );
  }
  if (response.ok) return { text: answer, headers: response.headers };
  if (response.status === 401 && key && key === session.key && !headers?.authorization) {
    session.end("That key no longer works. Sign in with another.");
  }
  throw problem(response, answer);
}

/**
 * @param {Response} response
 * @param {string} answer
 */
function problem({ status, headers }, answer) {
  if (!headers.get("content-type")?.startsWith("application/problem+json")) {
    return new ApiError(`A proxy in front of duehook answered with HTTP ${status}.`, status);
  }
  const { code, detail, errors } = JSON.parse(answer);
  return new ApiError(OWN_WORDS[code] ?? detail, status, errors, code);
}

/**
 * A tag for template strings that keeps each value within one segment of a path.
 * @param {TemplateStringsArray} parts
 * @param {...string} values
 */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}
