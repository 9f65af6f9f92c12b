// From a file to a report: upload, submit, watch, download.

import { Problem, call, json, send, watch } from "./api.js";
import * as view from "./view.js";
import { byId } from "./view.js";

let file = null;
let dataset = null;
let isFitted = false; // Whether a job has used the dataset.
let running = new AbortController();

// The job's id lives in the address, so that a reload or a bookmark finds it again.
const jobId = () => location.hash.match(/^#([\w-]+)$/)?.[1];
const setJobId = (id) => history.replaceState(null, "", id ? `#${id}` : location.pathname);

/** Run one step at a time: a new one stops the page's wait for the last. */
async function step(stage, work) {
  running.abort();
  const { signal } = (running = new AbortController());
  byId("problem").hidden = byId("result").hidden = true;
  view.showProgress(stage);
  try {
    await work(signal);
  } catch (error) {
    if (!signal.aborted) view.showProblem(error);
  }
  if (signal === running.signal) byId("working").hidden = true;
}

function filled(form) {
  return [...new FormData(form)].filter(([, value]) => value !== "");
}

async function upload(signal) {
  // A reading that was replaced before any fit is of no further use.
  if (dataset && !isFitted) call(`datasets/${dataset.id}`, { method: "DELETE" }).catch(() => {});
  [dataset, isFitted] = [null, false];
  setJobId(null);
  view.showData(file, null);
  const query = new URLSearchParams([["name", file.name], ...filled(byId("read-options"))]);
  const headers = { "Content-Type": "application/octet-stream" };
  dataset = await json(`datasets?${query}`, { method: "POST", body: file, headers, signal });
  view.showData(file, dataset);
}

function open(chosen, signal) {
  file = chosen;
  view.forgetChoices();
  return upload(signal);
}

async function submit(signal) {
  setJobId(null);
  const request = { ...Object.fromEntries(filled(byId("request"))), dataset: dataset.id };
  request.model = request.x ? "regression" : "mixture";
  request.n_components &&= Number(request.n_components);
  const headers = { "Content-Type": "application/json" };
  isFitted = true;
  const job = await json("jobs", { method: "POST", body: JSON.stringify(request), headers, signal });
  setJobId(job.id);
  await follow(signal);
}

async function follow(signal) {
  const id = jobId();
  for await (const job of watch(id, signal)) {
    if (!job) view.showProgress("Waiting for the server to come back");
    else if (job.status === "queued") view.showProgress("Waiting for a worker");
    else if (job.status === "running") view.showProgress(job.stage || "Fitting", job.progress);
    else if (job.status === "failed") throw new Problem(job.error);
    else if (job.status === "canceled") throw new Problem({ detail: "The fit was canceled." });
  }
  view.showProgress("Drawing the report", 1);
  view.showReport(await (await call(`jobs/${id}/report.html`, { signal })).text());
}

async function download(button) {
  const stem = file ? file.name.replace(/(\.\w+)?(\.gz)?$/, "") : "unbraid";
  button.disabled = true;
  try {
    const reply = await call(`jobs/${jobId()}/${button.dataset.path}`);
    view.save(await reply.blob(), `${stem}-${button.dataset.name}`);
  } catch (error) {
    view.showProblem(error);
  }
  button.disabled = false;
}

function take([chosen]) {
  if (chosen) step("Reading the file", (signal) => open(chosen, signal));
}

byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  take(target.files);
  target.value = ""; // So that the same file, corrected, can be chosen again.
};
byId("example").onclick = () =>
  step("Reading the example", async (signal) => {
    const content = await (await send("crossing.csv", { signal })).blob();
    await open(new File([content], "crossing.csv"), signal);
  });

document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") take(event.dataTransfer.files);
};

byId("read-options").onchange = () => step("Reading the file again", upload);
byId("request").onchange = ({ target }) => {
  target.dataset.chosen = "yes";
  view.markChosen();
};
byId("request").onsubmit = (event) => {
  event.preventDefault();
  step("Starting", submit);
};
byId("cancel").onclick = () => {
  running.abort();
  if (jobId()) call(`jobs/${jobId()}/cancel`, { method: "POST" }).catch(view.showProblem);
  setJobId(null);
};
for (const button of byId("result").querySelectorAll("button")) {
  button.onclick = () => download(button);
}

window.onhashchange = () => jobId() && step("Finding the fit", follow);
window.onhashchange();
