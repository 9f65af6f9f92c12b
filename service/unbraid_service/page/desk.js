// What is open: one reading of a file, the file's fits, and the report of one of them.

import * as address from "./address.js";
import { call, isUnfinished, json } from "./api.js";
import { byId } from "./dom.js";
import * as form from "./form.js";
import { idsFrom, readingOf } from "./readings.js";
import * as results from "./results.js";
import { showTable } from "./table.js";

export const desk = {
  name: "",
  origin: null, // The id of the file's first reading.
  dataset: null, // The last reading that the server accepted.
  jobs: [], // Of every reading of the file, newest first.
  reported: null, // The job whose report is shown.
  headline: "",
  onReport: () => {},
};

export const placeOf = (job) => ({ dataset: job.dataset, job: job.id, form: form.fromJob(job) });

/** Put everything away. A name stands for a file that is yet to be read. */
export function clear(name = "") {
  Object.assign(desk, { name, origin: null, dataset: null, jobs: [] });
  form.showSettings({});
  showTable(name, null);
  closeReport();
}

export function openDataset(dataset, choices) {
  const { origin, settings } = readingOf(dataset.id);
  if (origin !== desk.origin) desk.jobs = [];
  Object.assign(desk, { name: dataset.name ?? "Unnamed file", origin, dataset });
  form.showSettings(settings, dataset);
  showTable(desk.name, dataset);
  form.showChoices(dataset.columns, choices);
  refresh();
}

export async function listJobs(signal) {
  const ids = idsFrom(desk.origin);
  const { items } = await json("jobs?limit=1000", { signal });
  desk.jobs = items.filter((job) => ids.includes(job.dataset) && !job.arguments.by);
  refresh();
}

/** Take in the news of a job, if it is one of the open file's. */
export function noteJob(job) {
  if (!desk.origin || !idsFrom(desk.origin).includes(job.dataset)) return;
  const known = desk.jobs.find(({ id }) => id === job.id);
  if (known?.status === job.status || (known && !isUnfinished(known))) return;
  if (known) known.status = job.status;
  else desk.jobs.unshift({ ...job, result: null });
  refresh();
}

export async function openReport(job, signal) {
  if (desk.reported?.id === job.id) return;
  const html = await (await call(`jobs/${job.id}/report.html`, { signal })).text();
  signal.throwIfAborted();
  desk.reported = job;
  byId("subjects").hidden = !job.arguments.group;
  const report = await results.showReport(html);
  desk.headline = report.title;
  desk.onReport(report);
  refresh();
}

export function closeReport() {
  Object.assign(desk, { reported: null, headline: "" });
  results.hideReport();
  refresh();
}

function refresh() {
  document.title = [desk.headline, desk.name, "unbraid"].filter(Boolean).join(" · ");
  const listed = desk.jobs.filter((job) => job.status === "succeeded" || isUnfinished(job));
  results.showFits(
    listed.map((job) => ({
      job,
      href: address.link(placeOf(job)),
      isCurrent: job.id === desk.reported?.id,
      isEarlier: job.dataset !== desk.dataset.id,
    })),
  );
}
