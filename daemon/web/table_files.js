// The first files of a version, or of those that a condition may match.
import { getLines, tablePath } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, dateTime, plural } from "./format.js";
import { go } from "./links.js";
import { live } from "./live.js";
import { card, code, empty, grid, muted, submitting } from "./parts.js";

const FILES_SHOWN_MAX = 200;

function rowsOf({ stats, deletionVector }) {
  try {
    return JSON.parse(stats).numRecords - (deletionVector?.cardinality ?? 0);
  } catch {
    return null;
  }
}

const COLUMNS = [
  ["Path", ({ path }) => code(path)],
  ["Rows", (file) => count(rowsOf(file)), "number tight"],
  ["Size", ({ size }) => bytes(size), "number tight"],
  ["Written", ({ modificationTime }) => dateTime(modificationTime), "wide tight"],
];

function draw(files) {
  if (files.length === 0) return empty("No files", "This version has none, or none can match.");
  const partial = files.length > FILES_SHOWN_MAX;
  return [
    grid(COLUMNS, files.slice(0, FILES_SHOWN_MAX)),
    muted(
      partial
        ? [`The first ${FILES_SHOWN_MAX}; `, code("deltactl files"), " lists all."]
        : plural(files.length, "file"),
    ),
  ];
}

export function filesTab(root, { name, at, query: { where }, signal }) {
  const filter = h(
    "form.actions",
    { onsubmit: submitting((fields) => go(["tables", name, "files"], { ...at, ...fields })) },
    h("input.search", {
      name: "where",
      value: where,
      placeholder: "day >= '2026-01-02'",
      "aria-label": "SQL condition",
    }),
    h("button", {}, "Filter"),
  );
  const body = h("div.stack");
  root.append(card("Files", filter, body));
  const load = () =>
    getLines(`${tablePath(name)}/files`, { ...at, where }, FILES_SHOWN_MAX + 1, signal);
  live(body, signal, { load, draw });
}
