// Each reading of a file is a dataset of its own. The browser remembers which file a dataset came
// from and the settings that it was read with, since the server knows neither.

const NAME = "unbraid-readings";
const MOST_KEPT = 200;

const stored = () => JSON.parse(localStorage.getItem(NAME) ?? "[]");

/** `origin` is the id of the file's first reading. */
export function readingOf(id) {
  return stored().find((reading) => reading.id === id) ?? { id, origin: id, settings: {} };
}

export function remember(reading) {
  localStorage.setItem(NAME, JSON.stringify([reading, ...stored()].slice(0, MOST_KEPT)));
}

export function idsFrom(origin) {
  return [
    origin,
    ...stored()
      .filter((reading) => reading.origin === origin)
      .map(({ id }) => id),
  ];
}
