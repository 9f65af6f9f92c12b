// The two forms: how the file is read, and what is fitted.

import { namesByRole, suggestPair } from "./columns.js";
import { byId } from "./dom.js";

const [reading, request] = [byId("read-options"), byId("request")];
const { x, y } = request.elements;
let shownPair = {};

const filled = (form) =>
  Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));

export const settings = () => filled(reading);
export const choices = () => filled(request);

function fill(form, values) {
  form.reset();
  for (const field of form.elements) {
    const value = values[field.name];
    const isOffered = !field.options || [...field.options].some((option) => option.value === value);
    if (value !== undefined && isOffered) field.value = value;
  }
}

export function showSettings(values, { sheets = [], sheet } = {}) {
  const select = reading.elements.sheet;
  const automatic = new Option(values.sheet ? "automatic" : `${sheet} (automatic)`, "");
  select.replaceChildren(automatic, ...sheets.map((name) => new Option(name, name)));
  select.closest(".field").hidden = sheets.length < 2 && !values.sheet;
  fill(reading, values);
  byId("reading").open = Object.keys(values).some((name) => name !== "sheet");
}

export function focusSetting(name) {
  const field = reading.elements.namedItem(name);
  if (!field) return;
  byId("reading").open = true;
  field.focus();
}

/** Whatever was `wanted` stays, if the table still allows it; the rest is suggested. */
export function showChoices(columns, wanted) {
  const offered = namesByRole(columns);
  for (const [role, names] of Object.entries(offered)) {
    const select = request.elements[role];
    select.replaceChildren(select.options[0], ...names.map((name) => new Option(name, name)));
  }
  const pair = suggestPair(columns);
  if (offered.y.includes(wanted?.y)) {
    pair.y = wanted.y;
    if (!wanted.x || offered.x.includes(wanted.x)) pair.x = wanted.x ?? "";
  }
  fill(request, { ...wanted, ...pair });
  shownPair = {};
  byId("more").open ||= Object.keys(choices()).some((name) => byId("more").contains(byId(name)));
  keepApart(y);
}

/** x and y are never one column: the one that was not `changed` takes the other's former place. */
export function keepApart(changed) {
  if (x.value === y.value && x.value) {
    const other = changed === x ? y : x;
    other.value = shownPair[changed.name] ?? "";
    if (other.selectedIndex < 0) other.value = "";
  }
  shownPair = { x: x.value, y: y.value };
  for (const col of byId("preview").querySelectorAll("col")) {
    col.classList.toggle("chosen", [x.value, y.value].includes(col.title));
  }
}

/** The body of a job. */
export function toRequest(dataset) {
  const { n_components: count, lower, upper, period, ...rest } = choices();
  const number = (text) => (text === undefined ? undefined : Number(text));
  return {
    ...rest,
    dataset,
    model: rest.x ? "regression" : "mixture",
    n_components: number(count),
    period: number(period),
    limits: (lower ?? upper) && [lower, upper].map(number),
  };
}

/** The form as it was when the job was made. */
export function fromJob(job) {
  const [lower, upper] = job.arguments.limits ?? [];
  return Object.fromEntries(
    Object.entries({ ...job.arguments, lower, upper })
      .filter(([name, value]) => request.elements.namedItem(name) && (value ?? "") !== "")
      .map(([name, value]) => [name, String(value)]),
  );
}
