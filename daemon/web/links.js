// The addresses of the dashboard's pages. Each is a fragment, so no user's text can name a scheme.
import { queryString } from "./api.js";
import { h } from "./dom.js";

export const href = (parts, query) =>
  `#/${parts.map(encodeURIComponent).join("/")}${queryString(query)}`;

export function go(parts, query) {
  location.hash = href(parts, query);
}

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** The inverse of href(), for the page on show. */
export function here() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)(.*)$/s);
  return {
    parts: path.split("/").filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** A table's name with its catalog and schema toned down. */
export function tableName(name) {
  const start = name.lastIndexOf(".") + 1;
  return [h("span.muted", {}, name.slice(0, start)), name.slice(start)];
}

export const tableLink = (name) => h("a.name", { href: href(["tables", name]) }, tableName(name));
export const jobLink = (id, text) => h("a", { href: href(["jobs", id]) }, text);
