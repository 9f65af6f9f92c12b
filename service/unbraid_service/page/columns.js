// Which columns can take each role, and the pair that is likeliest to be worth a fit.

const FEW_VALUES = 10; // Fewer are codes or classes, not measurements.
const TIMES = /^(x|t|age|time|date|year|month|week|weekday|day|doy|hour|minute|second)s?$/;

const words = ({ name }) =>
  name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^a-z]+/);
const kind = (column) => (column.problem ? column.resembles : column.type);
const isNumber = (column) => kind(column) === "number";
const isDate = (column) => kind(column) === "date";
const isTime = (column) => isDate(column) || words(column).some((word) => TIMES.test(word));
const isCode = (column) => (column.distinct ?? Infinity) < FEW_VALUES;
const isInformative = (column) => !column.identifier && column.distinct !== 1;
const canBeX = (column) =>
  isDate(column) || (isNumber(column) && (isTime(column) || !isCode(column)));

// A column's drawbacks in a role, the gravest first.
const flawsAsY = (column) => [column.name !== "y", isCode(column), isTime(column), column.ordered];
const flawsAsX = (column) => [isCode(column), !isDate(column), !isTime(column)];

/** Columns with a problem are offered too: choosing one brings the reason and its remedy. */
export function namesByRole(columns) {
  const names = (test) => columns.filter(test).map(({ name }) => name);
  const numbers = names((column) => isNumber(column) || (column.problem && !isDate(column)));
  const all = columns.map(({ name }) => name);
  const ordered = names((column) => numbers.includes(column.name) || isDate(column));
  const x = [...new Set([...ordered, ...all])]; // Categories come last.
  return { y: numbers, x, group: all, label: all, sample_weight: numbers, exposure: numbers, trials: numbers };
}

/** A measurement for y, and for x a time or else another measurement. Either may be "". */
export function suggestPair(columns) {
  const usable = columns.filter(isInformative);
  const ys = ranked(usable.filter(isNumber), flawsAsY);
  const xs = ranked(usable.filter(canBeX), flawsAsX);
  // Among equals, tables tend to put the cause before the effect.
  const y = ys[0]?.column === xs[0]?.column && ys[1]?.rank === ys[0]?.rank ? ys[1] : ys[0];
  const x = xs.find(({ column }) => column !== y?.column);
  return { y: y?.column.name ?? "", x: x?.column.name ?? "" };
}

/** Best first. */
function ranked(columns, flaws) {
  return columns
    .map((column) => ({
      column,
      rank: flaws(column).reduce((rank, flaw) => 2 * rank + Boolean(flaw), 0),
    }))
    .sort((a, b) => a.rank - b.rank);
}
