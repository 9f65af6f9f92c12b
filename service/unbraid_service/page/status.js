// What the page is doing, and what it has to say.

import { byId } from "./dom.js";

let clock = null;

/** `share` runs from 0 to 1. The seconds show that work goes on while the share stands still. */
export function showProgress(stage, share) {
  byId("stage").textContent = stage[0].toUpperCase() + stage.slice(1);
  if (share) byId("progress").value = share;
  else byId("progress").removeAttribute("value");
  if (!byId("working").hidden) return;
  const start = Date.now();
  clock = setInterval(
    () => (byId("elapsed").textContent = `${Math.round((Date.now() - start) / 1000)} s`),
    1000,
  );
  byId("working").hidden = false;
}

export function hideProgress() {
  clearInterval(clock);
  byId("elapsed").textContent = "";
  byId("working").hidden = true;
}

export const showProblem = (problem) => say("problem", problem.message);
export const showNotice = (text) => say("notice", text);

export function clearMessages() {
  for (const id of ["problem", "notice"])
    Object.assign(byId(id), { textContent: "", hidden: true });
}

function say(id, text) {
  byId(id).textContent = `${byId(id).textContent} ${text}`.trim();
  byId(id).hidden = false;
  byId(id).scrollIntoView({ block: "nearest" });
}
