// What the page shows. Users' text enters the document only as text nodes.

export const byId = (id) => document.getElementById(id);

const fields = byId("request").elements;

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

/** Show a file, and its table if it could be read. */
export function showData(file, dataset) {
  const { columns = [], preview = [], notes = [] } = dataset ?? {};
  byId("file-name").textContent = file.name;
  byId("file-size").textContent = dataset ? `${dataset.rows.toLocaleString("en")} rows` : "";
  byId("preview").replaceChildren(
    element("colgroup", ...columns.map(() => element("col"))),
    element("tr", ...columns.map(heading)),
    ...preview.map((row) => element("tr", ...row.map((cell) => element("td", cellText(cell))))),
  );
  const problems = columns.filter((column) => column.problem);
  byId("notes").replaceChildren(
    ...notes.map((note) => element("li", note)),
    ...problems.map(({ problem }) => Object.assign(element("li", problem), { className: "problem" })),
  );
  byId("reading").open ||= problems.length > 0;
  byId("data").hidden = false;
  byId("request").hidden = !dataset;
  if (dataset) offerColumns(columns);
}

function heading({ name, type, missing }) {
  const about = missing ? `${type}, ${missing.toLocaleString("en")} missing` : type;
  return element("th", name, element("small", about));
}

function cellText(cell) {
  if (typeof cell === "number" && !Number.isInteger(cell)) return String(+cell.toPrecision(12));
  return String(cell ?? "").replace(/T00:00:00$/, "");
}

/** Columns with a problem are offered too: choosing one brings the reason and its remedy. */
function offerColumns(columns) {
  const named = (...types) =>
    columns.filter((column) => types.includes(column.type) || column.problem).map(({ name }) => name);
  const [numbers, dates] = ["number", "date"].map((type) =>
    columns.filter((column) => column.type === type).map(({ name }) => name),
  );
  const everything = columns.map(({ name }) => name);
  const [first, second] = [...dates.slice(0, 1), ...numbers];
  offer(fields.y, named("number"), "choose a column", second ?? numbers[0]);
  offer(fields.x, named("number", "date"), "nothing: find groups in y", second && first);
  offer(fields.group, everything, "no column");
  offer(fields.label, everything, "no column");
  offer(fields.sample_weight, named("number"), "no column");
  markChosen();
}

/** A choice that the user made stays, if it still can. */
function offer(select, names, blank, suggestion = "") {
  const isKept = select.dataset.chosen && ["", ...names].includes(select.value);
  const value = isKept ? select.value : suggestion;
  select.replaceChildren(new Option(blank, ""), ...names.map((name) => new Option(name, name)));
  select.value = value;
}

export function forgetChoices() {
  for (const field of fields) delete field.dataset.chosen;
  byId("request").reset();
  byId("read-options").reset();
  byId("reading").open = false;
}

export function markChosen() {
  const cols = byId("preview").querySelectorAll("col");
  byId("preview").querySelectorAll("th").forEach((th, index) => {
    cols[index].classList.toggle("chosen", [fields.x.value, fields.y.value].includes(th.firstChild.data));
  });
}

/** `share` runs from 0 to 1; without one the bar only shows that work goes on. */
export function showProgress(stage, share) {
  byId("stage").textContent = stage[0].toUpperCase() + stage.slice(1);
  if (share) byId("progress").value = share;
  else byId("progress").removeAttribute("value");
  if (byId("working").hidden) reveal("working");
}

export function showProblem(problem) {
  byId("problem").textContent = problem.message;
  reveal("problem");
  const setting = byId("read-options").elements.namedItem(problem.field);
  if (setting) {
    byId("reading").open = true;
    setting.focus();
  }
}

/** The frame runs no script, and grows with its content so that only the page scrolls. */
export function showReport(html) {
  const frame = byId("report");
  frame.onload = () => {
    const { body } = frame.contentDocument;
    const grow = () => (frame.style.height = `${body.offsetHeight + 1}px`);
    new ResizeObserver(grow).observe(body);
    grow();
    byId("result").scrollIntoView({ behavior: "smooth" });
  };
  frame.srcdoc = html;
  byId("result").hidden = false;
}

export function save(blob, name) {
  const link = Object.assign(element("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function reveal(id) {
  byId(id).hidden = false;
  byId(id).scrollIntoView({ block: "nearest" });
}
