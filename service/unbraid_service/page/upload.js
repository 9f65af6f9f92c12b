// From a file to a dataset, at first and whenever a setting changes.

import * as address from "./address.js";
import { Problem, call, post } from "./api.js";
import { clear, closeReport, desk, openDataset } from "./desk.js";
import { stop } from "./fitting.js";
import * as form from "./form.js";
import { remember } from "./readings.js";
import { showNotice, showProblem } from "./status.js";
import { showTable } from "./table.js";

// A browser cannot read a chosen file once it has been saved again, so the page keeps a copy.
let copy = null;
let lastUploaded = null;

/** A file of the open one's name is its next version, and keeps the settings, form and fits. */
export async function open(file, signal) {
  const content = await new Response(file.stream()).blob().catch(() => {
    throw new Problem({
      detail: `The browser cannot open ${file.name}.`,
      remedy: "Choose a single file.",
    });
  });
  signal.throwIfAborted();
  if (file.name !== desk.name) {
    if (address.read().dataset || address.read().job || !desk.name) address.push({});
    clear(file.name);
  } else if (Object.keys(form.settings()).length) {
    showNotice("The settings for this file's name were kept.");
  }
  copy = { name: file.name, origin: desk.origin, content };
  await read(signal);
}

export async function reread(signal) {
  if (copy?.name !== desk.name || copy.origin !== desk.origin) {
    showTable(desk.name, null);
    const detail = `The page no longer holds ${desk.name}.`;
    throw new Problem({ detail, remedy: "Choose it again, and it is read with these settings." });
  }
  await read(signal);
  showNotice(
    "This is the file as it was when you chose it. If you have saved it since, choose it again.",
  );
}

async function read(signal) {
  stop("The running fit was stopped.").catch(showProblem);
  const [former, settings, here] = [desk.dataset, form.settings(), address.read()];
  if (!address.isDraft()) address.push(here);
  address.change({ job: null });
  closeReport();
  showTable(desk.name, null);
  const query = new URLSearchParams({ name: desk.name, ...settings });
  const dataset = await post(`datasets?${query}`, "application/octet-stream", copy.content, signal);
  copy.origin ??= dataset.id;
  remember({ id: dataset.id, origin: copy.origin, settings });
  openDataset(dataset, former && form.choices());
  address.change({ dataset: dataset.id, form: form.choices() });
  discardIfUnused(lastUploaded, former);
  lastUploaded = dataset.id;
}

/** A reading that this page made, and replaced before any fit, is of no further use. */
function discardIfUnused(id, replaced) {
  if (id !== replaced?.id || desk.jobs.some((job) => job.dataset === id)) return;
  call(`datasets/${id}`, { method: "DELETE" }).catch(() => {});
}
