// The API key. It lasts as long as the tab, and never enters an address.

import { byId } from "./dom.js";

const NAME = `unbraid-key:${location.pathname}`; // Two servers may share a host.
let asking = null;

export const storedKey = () => sessionStorage.getItem(NAME);

/** Resolves to the user's answer: "use", "forget" or "". Calls that overlap share one dialog. */
export function askForKey({ wasRefused = false } = {}) {
  asking ??= ask(wasRefused).finally(() => (asking = null));
  return asking;
}

async function ask(wasRefused) {
  const [dialog, input] = [byId("key-dialog"), byId("key")];
  if (wasRefused) sessionStorage.removeItem(NAME);
  byId("key-refused").hidden = !wasRefused;
  byId("key-forget").hidden = !storedKey();
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (dialog.returnValue === "use") sessionStorage.setItem(NAME, input.value.trim());
  if (dialog.returnValue === "forget") sessionStorage.removeItem(NAME);
  input.value = "";
  showButton();
  return dialog.returnValue;
}

function showButton() {
  byId("key-button").textContent = storedKey() ? "Change key" : "Enter key";
  byId("key-button").hidden = false;
}

if (storedKey()) showButton();
