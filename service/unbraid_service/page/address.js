// The address says what the page shows: a dataset, a job and the form. History, reloads and
// bookmarks all work through it. It follows the "#", so no column's name reaches a server's log.

const ID = /^[\w-]+$/;

export function read() {
  const text = location.hash.slice(1);
  const { dataset, job, ...form } = ID.test(text)
    ? { job: text }
    : fields(new URLSearchParams(text));
  const [datasetId, jobId] = [dataset, job].map((id) => id?.match(ID)?.[0]);
  return { dataset: datasetId, job: jobId, form: "y" in form ? form : null };
}

/** A name that is repeated has a list. */
function fields(query) {
  const valueOf = (name) => (query.getAll(name).length > 1 ? query.getAll(name) : query.get(name));
  return Object.fromEntries([...query.keys()].map((name) => [name, valueOf(name)]));
}

export function link({ dataset, job, form }) {
  const entries = Object.entries({ dataset, job, ...form })
    .flatMap(([name, value]) => [value].flat().map((item) => [name, item]))
    .filter(([, value]) => value);
  return `${location.pathname}#${new URLSearchParams(entries)}`.replace(/#$/, "");
}

export function push(place) {
  history.pushState(null, "", link(place));
}

export function change(changes) {
  history.replaceState(history.state, "", link({ ...read(), ...changes }));
}

/** A draft is an entry with no result of its own, so the next fit may take its place. */
export const isDraft = () => !read().job || Boolean(history.state?.isDraft);

export function setDraft(isDraft) {
  history.replaceState({ isDraft }, "");
}
