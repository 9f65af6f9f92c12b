// Calls to the public API. When the server wants a key, the user is asked and the call repeated.

const KEY = "unbraid-key";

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

export async function call(path, { headers = {}, ...options } = {}) {
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const authorization = key ? { Authorization: `Bearer ${key}` } : {};
    const reply = await send(`v1/${path}`, { ...options, headers: { ...headers, ...authorization } });
    if (reply.ok) return reply;
    if (reply.status === 401 && (await askForKey(Boolean(key)))) continue;
    const fallback = { detail: `The server answered ${reply.status}.`, status: reply.status };
    throw new Problem(await reply.json().catch(() => fallback));
  }
}

export async function json(path, options) {
  return (await call(path, options)).json();
}

export async function send(url, options) {
  try {
    return await fetch(url, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Problem({ detail: "The server cannot be reached.", remedy: "Check that it is running." });
  }
}

/** Yield the job every second until it ends, and null whenever the server is away. */
export async function* watch(id, signal) {
  for (;;) {
    try {
      const job = await json(`jobs/${id}`, { headers: { Prefer: "wait=1" }, signal });
      yield job;
      if (job.status !== "queued" && job.status !== "running") return;
    } catch (error) {
      if (!error.isPassing) throw error;
      yield null;
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

/** The key lasts as long as the tab, and never enters an address. */
async function askForKey(wasRefused) {
  const dialog = document.getElementById("key-dialog");
  const input = document.getElementById("key");
  document.getElementById("key-refused").hidden = !wasRefused;
  dialog.returnValue = input.value = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (dialog.returnValue !== "use") return false;
  sessionStorage.setItem(KEY, input.value.trim());
  return true;
}
