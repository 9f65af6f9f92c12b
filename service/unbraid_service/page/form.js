// The two forms: how the file is read, and what is fitted.

import { namesByRole, suggestPair } from "./columns.js";
import { byId } from "./dom.js";
import { LISTS, offerOthers, showOthers } from "./several.js";

const [reading, request] = [byId("read-options"), byId("request")];
const { x, y } = request.elements;
let shownPair = {};
let offered = { x: [], y: [] };

function filled(form) {
  const data = new FormData(form);
  const entries = [...new Set(data.keys())].map((name) => [
    name,
    LISTS.includes(name) ? data.getAll(name) : data.get(name),
  ]);
  return Object.fromEntries(entries.filter(([, value]) => value !== ""));
}

export const settings = () => filled(reading);
export const choices = () => filled(request);

function fill(form, values) {
  form.reset();
  for (const field of form.elements) {
    const value = values[field.name];
    const isOffered = !field.options || [...field.options].some((option) => option.value === value);
    if (field.type === "checkbox") field.checked = [value].flat().includes(field.value);
    else if (value !== undefined && isOffered) field.value = value;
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
  offered = namesByRole(columns);
  showOthers(offered.x);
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
  keepApart(y);
  const chosen = Object.keys(choices());
  byId("more").open ||= chosen.some((name) => byId("more").contains(byId(name)));
  byId("several").open ||= chosen.some((name) => LISTS.includes(name));
}

/** x and y are never one column: the one that was not `changed` takes the other's former place. */
export function keepApart(changed) {
  if (x.value === y.value && x.value) {
    const other = changed === x ? y : x;
    other.value = shownPair[changed.name] ?? "";
    if (other.selectedIndex < 0) other.value = "";
  }
  shownPair = { x: x.value, y: y.value };
  offerOthers(x.value, y.value, offered);
  const chosen = [x.value, y.value, ...(choices().also ?? [])];
  for (const col of byId("preview").querySelectorAll("col")) {
    col.classList.toggle("chosen", chosen.includes(col.title));
  }
}

/** The body of a job. */
export function toRequest(dataset) {
  const { n_components: count, lower, upper, period, also, ...rest } = choices();
  const role = rest.x ? "x" : "y";
  if (also) rest[role] = [rest[role], ...also];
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
  const [[x, ...otherXs], [y, ...otherYs]] = ["x", "y"].map((role) => [job.arguments[role]].flat());
  const also = [...otherXs, ...otherYs];
  return Object.fromEntries(
    Object.entries({ ...job.arguments, x, y, also, lower, upper })
      .filter(([name, value]) => String(value ?? "") && (LISTS.includes(name) || request.elements[name]))
      .map(([name, value]) => [name, LISTS.includes(name) ? value : String(value)]),
  );
}
