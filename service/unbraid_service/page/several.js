// The columns beyond x and y: more covariates, or without an x more values to find groups in.

import { byId, element } from "./dom.js";

const EFFECTS = {
  linear: "straight line",
  shared: "same for all curves",
  categorical: "categories",
  weights_on: "changes the shares",
};
const HELP = {
  covariates:
    "Tick what else y may depend on. The data choose each effect's form, unless you tick one.",
  values: "Tick more measurements, to find groups in all of them together.",
};

/** The fields of the form that hold lists of columns. */
export const LISTS = ["also", ...Object.keys(EFFECTS)];

export function showOthers(names) {
  const box = (field, value, text) => {
    const input = element("input", { type: "checkbox", name: field, value });
    input.setAttribute("aria-describedby", "several-help");
    if (field !== "also") input.setAttribute("aria-label", `${value}: ${text}`);
    return element("td", {}, element("label", {}, input, text));
  };
  const effects = (name) => Object.entries(EFFECTS).map(([field, text]) => box(field, name, text));
  const rows = names.map((name) => element("tr", {}, box("also", name, name), ...effects(name)));
  byId("other-columns").replaceChildren(...rows);
}

/** Offer only what suits this x and y. A box that is disabled is left out of the form's data. */
export function offerOthers(x, y, offered) {
  byId("several-help").textContent = x ? HELP.covariates : HELP.values;
  const allowed = new Set(x ? offered.x : offered.y);
  for (const row of byId("other-columns").rows) {
    const [use, ...effects] = row.querySelectorAll("input");
    row.hidden = use.value === y || !allowed.has(use.value);
    use.disabled = row.hidden || use.value === x;
    use.indeterminate = use.value === x;
    const hasEffect = Boolean(x) && !row.hidden && (use.checked || use.value === x);
    for (const box of effects) box.parentElement.hidden = box.disabled = !hasEffect;
  }
}
