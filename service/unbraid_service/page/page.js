// What each action of the user sets going.

import * as address from "./address.js";
import { Problem, call, find, isUnfinished, send } from "./api.js";
import { clear, closeReport, desk, listJobs, openDataset, placeOf } from "./desk.js";
import { byId } from "./dom.js";
import { adopt, follow, stop, submit } from "./fitting.js";
import * as form from "./form.js";
import { askForKey } from "./key.js";
import { save } from "./results.js";
import { clearMessages, hideProgress, showNotice, showProblem, showProgress } from "./status.js";
import { open, reread } from "./upload.js";

let running = new AbortController();
let retry = null; // The step that failed for want of a key.

/** Run one step at a time: a new one stops the page's wait for the last. */
async function step(stage, work) {
  running.abort();
  const { signal } = (running = new AbortController());
  retry = null;
  clearMessages();
  hideProgress();
  showProgress(stage);
  try {
    await work(signal);
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) retry = () => step(stage, work);
    showProblem(error);
    form.focusSetting(error.field);
  }
  if (!signal.aborted) hideProgress();
}

/** Show what the address names. A job decides the dataset, so a result keeps its own file. */
async function visit(signal) {
  const wanted = address.read();
  if (wanted.job !== desk.reported?.id) closeReport();
  const job = wanted.job && (await find(`jobs/${wanted.job}`, { signal }));
  const datasetId = job ? job.dataset : wanted.dataset;
  const dataset = datasetId && (await find(`datasets/${datasetId}`, { signal }));
  if (dataset) {
    openDataset(dataset, wanted.form ?? (job && form.fromJob(job)));
    address.change({ dataset: dataset.id, form: form.choices() });
    await listJobs(signal);
  } else {
    clear();
  }
  const underWay = desk.jobs.find(isUnfinished);
  if (underWay) adopt(underWay);
  if (job) await follow(job, signal);
  else if (wanted.job) throw gone("fit");
  else if (wanted.dataset && !dataset) throw gone("file");
  if (underWay && underWay.id !== job?.id) await follow(underWay, signal);
}

function gone(thing) {
  const remedy = "It has expired or was deleted, or it belongs to another key.";
  return new Problem({ detail: `The server does not have this ${thing}.`, remedy });
}

const revisit = () => step("Opening", visit);

async function download(button) {
  const stem = desk.name.replace(/(\.\w+)?(\.gz)?$/, "") || "unbraid";
  button.disabled = true;
  try {
    const reply = await call(`jobs/${desk.reported.id}/${button.dataset.path}`);
    save(await reply.blob(), `${stem}-${button.dataset.name}`);
  } catch (error) {
    clearMessages();
    showProblem(error);
  }
  button.disabled = false;
}

function take([file]) {
  if (file) step("Reading the file", (signal) => open(file, signal));
}

function acceptDrops(target) {
  const handle = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files);
  };
  for (const type of ["dragover", "dragleave", "drop"]) target.addEventListener(type, handle);
}

acceptDrops(document);
desk.onReport = acceptDrops;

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

byId("read-options").onchange = () => step("Reading the file again", reread);
byId("request").onchange = ({ target }) => {
  form.keepApart(target);
  address.change({ form: form.choices() });
};
byId("request").onsubmit = (event) => {
  event.preventDefault();
  step("Starting", submit);
};
byId("cancel").onclick = () =>
  step("Stopping", async (signal) => {
    await stop("The fit was stopped.");
    if (!desk.name || !byId("request").hidden) return;
    await visit(signal);
    showNotice("The reading was stopped.");
  });

byId("fit-list").onclick = (event) => {
  const job = desk.jobs.find(({ id }) => id === event.target.dataset.job);
  if (!job || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (job.id === address.read().job) address.change(placeOf(job));
  else address.push(placeOf(job));
  revisit();
};
for (const button of byId("downloads").children) button.onclick = () => download(button);

byId("key-button").onclick = async () => {
  const answer = await askForKey();
  if (answer === "use" && retry) return retry();
  if (!answer) return;
  if (answer === "forget") address.push({});
  clear(); // What is shown belongs to the former key.
  revisit();
};

window.onpopstate = revisit;
revisit();
