// Wording and sizing values. A number may be a BigInt: see `parse` in api.js.

export const STATES = { alive: "alive", silent: "silent", unknown: "unknown", unheard: "never heard" };

export const isNumber = (value) => Number.isFinite(value) || typeof value === "bigint";

export function format(value) {
  if (typeof value === "number") return number(value);
  if (Array.isArray(value)) return `[${value.map(format).join(", ")}]`;
  return typeof value === "object" ? `${atob(value.$bytes).length} bytes` : String(value);
}

/** Every digit, but for those that a board's single-precision 21.3 gains as a double. */
function number(value) {
  const rounded = (digits) => Number(value.toPrecision(digits));
  if (Number.isInteger(value) || rounded(14) === value) return String(value);
  const single = [6, 7, 8, 9].map(rounded).find((short) => Math.fround(short) === value);
  return String(single ?? value);
}

export function duration(time) {
  const seconds = Number(time);
  if (seconds < 100) return `${Math.round(seconds)} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} d`;
}

export const ago = (ms) => `${duration(ms / 1000)} ago`;

export function clock(time, withDay = Date.now() - time > 20 * 3600e3) {
  const date = new Date(time);
  const hour = date.toTimeString().slice(0, 8);
  const day = () => date.toLocaleDateString(undefined, { month: "short", day: "numeric" });
  return withDay ? `${day()} ${hour.slice(0, 5)}` : hour;
}

/** What a value is called: {"kind": "temp", "value": 21} is a "temp". */
export const measure = (kind, attribute) =>
  kind && attribute === "value" ? kind : `${kind} ${attribute}`.trim();

/** The greatest of 1, 2, 5, 10, 20... that is no more than `limit`. */
export function roundStep(limit) {
  const power = 10 ** Math.floor(Math.log10(limit));
  return power * ([5, 2].find((digit) => digit * power <= limit) ?? 1);
}

export function extent(values) {
  return values.reduce(
    ([low, high], value) => [value < low ? value : low, value > high ? value : high],
    [Infinity, -Infinity],
  );
}
