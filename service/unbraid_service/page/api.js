// Calls to the public API. When the server wants a key, the user is asked and the call repeated.

import { askForKey, storedKey } from "./key.js";

export class Problem extends Error {
  constructor({ detail, remedy = "", status = 0, field = null }) {
    super(`${detail} ${remedy}`.trim());
    Object.assign(this, { status, field });
  }

  /** Whether the same call may well succeed in a moment. */
  get isPassing() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

// For refusals whose own words are not for a user of the page, or that come from a proxy.
const NO_KEY = { detail: "This server needs a key.", remedy: "Press “Enter key” to go on." };
const REMEDIES = { 413: "A proxy in front of it takes no file this large." };

export async function call(path, { headers = {}, ...options } = {}) {
  for (;;) {
    const key = storedKey();
    const authorization = key ? { Authorization: `Bearer ${key}` } : {};
    const reply = await send(`v1/${path}`, {
      ...options,
      headers: { ...headers, ...authorization },
    });
    const { ok, status } = reply;
    if (ok) return reply;
    if (status !== 401) {
      const fallback = {
        detail: `The server answered ${status}.`,
        remedy: REMEDIES[status],
        status,
      };
      throw new Problem(await reply.json().catch(() => fallback));
    }
    if (storedKey() && storedKey() !== key) continue; // Another call has asked in the meantime.
    const answer = await askForKey({ wasRefused: Boolean(key) });
    if (answer !== "use") throw new Problem({ ...NO_KEY, status });
  }
}

export async function json(path, options) {
  return (await call(path, options)).json();
}

export function post(path, type, body, signal) {
  return json(path, { method: "POST", headers: { "Content-Type": type }, body, signal });
}

export async function send(url, options) {
  try {
    return await fetch(url, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Problem({
      detail: "The server cannot be reached.",
      remedy: "Check that it is running.",
    });
  }
}

/** Like `json`, but null for what has expired or is another key's. */
export async function find(path, options) {
  try {
    return await json(path, options);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

export const isUnfinished = (job) => job.status === "queued" || job.status === "running";

/** Yield the job every second until it ends, and null whenever the server is away. */
export async function* watch(id, signal) {
  for (;;) {
    try {
      const job = await json(`jobs/${id}`, { headers: { Prefer: "wait=1" }, signal });
      yield job;
      if (!isUnfinished(job)) return;
    } catch (error) {
      if (!error.isPassing) throw error;
      yield null;
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}
