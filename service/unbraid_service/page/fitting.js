// A fit, from its submission to its report. The page runs one at a time.

import * as address from "./address.js";
import { Problem, find, isUnfinished, post, watch } from "./api.js";
import { desk, noteJob, openReport, placeOf } from "./desk.js";
import { byId } from "./dom.js";
import * as form from "./form.js";
import { showNotice, showProgress } from "./status.js";

let unfinished = null; // The promise of a job, since its id may still be on the way.
let stopping = Promise.resolve();

export async function submit(signal) {
  const body = JSON.stringify(form.toRequest(desk.dataset.id));
  await stop("The earlier fit was stopped.");
  signal.throwIfAborted();
  // No signal ends this request: the server might take the job, and only its reply can stop it.
  const job = await (unfinished = post("jobs", "application/json", body));
  signal.throwIfAborted();
  if (!address.isDraft()) {
    if (desk.reported) address.change(placeOf(desk.reported)); // Back finds the form of that fit.
    address.push({});
  }
  address.change(placeOf(job));
  address.setDraft(true);
  await follow(job, signal);
}

/** Take a job as the fit that is under way, as after a reload. */
export function adopt(job) {
  unfinished = Promise.resolve(job);
}

/** Cancel the fit that is under way, if any, and say so with `notice`. */
export function stop(notice) {
  const pending = unfinished;
  unfinished = null;
  stopping = stopping.catch(() => {}).then(() => cancel(pending, notice));
  return stopping;
}

async function cancel(pending, notice) {
  const accepted = await pending?.catch(() => null);
  const job = accepted && (await find(`jobs/${accepted.id}/cancel`, { method: "POST" }));
  if (!job) return;
  noteJob(job);
  leave(job);
  showNotice(job.status === "canceled" ? notice : "The last fit had already ended.");
}

/** Wait for the job's end, and show its report if the address names it. */
export async function follow(job, signal) {
  if (isUnfinished(job)) {
    adopt(job);
    noteJob(job);
    for await (const news of watch(job.id, signal)) {
      signal.throwIfAborted();
      if (!news) showProgress("Waiting for the server to come back");
      else if (news.status === "queued") showProgress("Waiting for a worker");
      else if (news.status === "running") showProgress(news.stage || "Fitting", news.progress);
      noteJob((job = news ?? job));
    }
    unfinished = null;
  }
  if (job.status !== "succeeded") {
    leave(job);
    throw new Problem(job.error ?? { detail: "The fit was stopped." });
  }
  noteJob(job);
  if (address.read().job !== job.id) return;
  showProgress("Drawing the report");
  await openReport(job, signal);
  address.setDraft(false);
  byId("fits").scrollIntoView();
}

/** A job that will not be shown gives its place in the address back to the report that is shown. */
function leave(job) {
  if (address.read().job === job.id) address.change({ job: desk.reported?.id });
}
