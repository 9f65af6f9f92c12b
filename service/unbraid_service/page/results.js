// The list of a file's fits, and the report of one.

import { isUnfinished } from "./api.js";
import { byId, element } from "./dom.js";

const OPTIONS = { group: "together by", label: "labels in", sample_weight: "counts in" };

const listed = (value) => [value].flat().map((item) => item ?? "none").join(", ");

/** `fits` holds a job, its `href`, and whether it `isCurrent` or `isEarlier`; newest first. */
export function showFits(fits) {
  byId("fit-list").replaceChildren(...fits.map(item));
  byId("fits").hidden = !fits.length;
}

function item({ job, href, isCurrent, isEarlier }) {
  const { x, y, n_components: count, ...options } = job.arguments;
  const noun = (x ? "curve" : "group") + (count === 1 ? "" : "s");
  const title = `${count ?? "The"} ${noun} ${x ? `of ${y} against ${listed(x)}` : `in ${listed(y)}`}`;
  const details = [
    !count && "as many as the data favour",
    ...Object.entries(options).map(([name, value]) => `${OPTIONS[name] ?? name} ${listed(value)}`),
    isEarlier && "another reading of the file",
    isUnfinished(job) ? job.status : moment(new Date(job.created_at)),
  ];
  const link = element("a", { href }, title);
  link.dataset.job = job.id;
  if (isCurrent) link.setAttribute("aria-current", "true");
  return element("li", {}, link, " ", element("small", {}, details.filter(Boolean).join(" · ")));
}

function moment(date) {
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "short" });
}

/**
 * Resolves to the report's document. The frame runs no script, and grows with its content so that
 * only the page scrolls. It is a new one each time, since loading into an old one adds to history.
 */
export async function showReport(html) {
  const frame = element("iframe", {
    id: "report",
    title: "Report",
    sandbox: "allow-same-origin",
    srcdoc: html,
  });
  const loaded = new Promise((resolve) => (frame.onload = resolve));
  frame.style.height = byId("report")?.style.height ?? "";
  byId("frame").replaceChildren(frame);
  byId("result").hidden = false;
  await loaded;
  const { body } = frame.contentDocument;
  const grow = () => (frame.style.height = `${body.offsetHeight + 1}px`);
  new ResizeObserver(grow).observe(body);
  grow();
  return frame.contentDocument;
}

export function hideReport() {
  byId("frame").replaceChildren();
  byId("result").hidden = true;
}

export function save(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
