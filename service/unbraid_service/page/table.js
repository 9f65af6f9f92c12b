// The open file: its name, its first rows and the reader's notes.

import { byId, element } from "./dom.js";

const CLOCK_DAY = "1970-01-01T"; // Where a time without a day falls.

/** A file that has not been read has a name but no dataset; with neither, nothing is shown. */
export function showTable(name, dataset) {
  const { columns = [], preview = [], notes = [] } = dataset ?? {};
  byId("file-name").textContent = name;
  byId("file-size").textContent = dataset ? `${dataset.rows.toLocaleString("en")} rows` : "";
  const cells = columns.map((column, index) =>
    cellTexts(
      column,
      preview.map((row) => row[index]),
    ),
  );
  byId("preview").replaceChildren(
    element("colgroup", {}, ...columns.map((column) => element("col", { title: column.name }))),
    element("tr", {}, ...columns.map(heading)),
    ...preview.map((_, row) =>
      element("tr", {}, ...cells.map((texts) => element("td", {}, texts[row]))),
    ),
  );
  const problems = columns.filter((column) => column.problem);
  byId("notes").replaceChildren(
    ...notes.map((note) => element("li", {}, note)),
    ...problems.map(({ problem }) => element("li", { className: "problem" }, problem)),
  );
  byId("reading").open ||= problems.length > 0;
  byId("data").hidden = !name;
  byId("request").hidden = !dataset;
}

function heading({ name, type, missing }) {
  const about = missing ? `${type}, ${missing.toLocaleString("en")} missing` : type;
  return element("th", {}, name, element("small", {}, about));
}

function cellTexts({ type }, cells) {
  const texts = cells.map((cell) => String(cell ?? ""));
  if (type === "number") {
    return cells.map((cell, row) =>
      typeof cell === "number" && cell % 1 ? `${+cell.toPrecision(12)}` : texts[row],
    );
  }
  if (type !== "date") return texts;
  const known = texts.filter(Boolean);
  if (known.every((text) => text.startsWith(CLOCK_DAY)))
    return texts.map((text) => text.slice(CLOCK_DAY.length));
  const isDays = known.every((text) => text.endsWith("T00:00:00"));
  return texts.map((text) => (isDays ? text.split("T")[0] : text.replace("T", " ")));
}
