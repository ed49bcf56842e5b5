// Numbers, sizes and times as people read them. What is unknown is a dash.

export const NONE = "–";

const known = (format) => (value) => (Number.isFinite(value) ? format(value) : NONE);
const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const pad = (number) => String(number).padStart(2, "0");

export const count = known(whole.format);
export const decimal = known((value) =>
  value < 1000 ? short.format(value) : count(Math.round(value)),
);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const bytes = known((value) => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return `${decimal(value / 1024 ** power)} ${units[power]}`;
});

export const duration = known((ms) => {
  if (ms < 1000) return `${decimal(ms)} ms`;
  if (ms < 60e3) return `${decimal(Math.round(ms / 100) / 10)} s`;
  if (ms < 3600e3) return `${Math.round(ms / 60e3)} min`;
  if (ms < 48 * 3600e3) return `${Math.round(ms / 3600e3)} h`;
  return `${count(Math.round(ms / 86400e3))} days`;
});

export function relative(at) {
  const ahead = at - Date.now();
  if (Math.abs(ahead) < 5000) return ahead > 1000 ? "in a moment" : "just now";
  const span = duration(Math.round(Math.abs(ahead) / 1000) * 1000);
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

/** In the browser's time zone, as is dateTime(). */
export function clock(at) {
  const date = new Date(at);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(pad).join(":");
}

export const dateTime = known((at) => {
  const date = new Date(at);
  return `${date.getFullYear()}-${pad(date.getMonth() + 1)}-${pad(date.getDate())} ${clock(at)}`;
});

/** With a capital, unless it begins with a name such as deltad or main.sales.orders. */
export const sentence = (text) =>
  text.replace(/^(?!deltad)[a-z](?=[a-z]*( |$))/, (letter) => letter.toUpperCase());
/** "other_owner" as "Other owner". */
export const words = (name) => sentence(name.replaceAll("_", " "));
/** Any JSON value. */
export const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value ?? null));
