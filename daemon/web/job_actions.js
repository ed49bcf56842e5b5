// The buttons that start jobs. Each says what the job does, and asks first.
import { post, tablePath } from "./api.js";
import { askToDelete } from "./deletion.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { jobTitle } from "./job_parts.js";
import { go } from "./links.js";
import { button, field } from "./parts.js";

const PURPOSES = {
  optimize: "Joins small files into large ones. The rows stay the same, and writers go on.",
  purge: "Rewrites the files that still hold deleted rows or dropped columns.",
  checkpoint: "Writes a checkpoint of the newest version, so that readers load the table sooner.",
  check: "Looks for gaps in the log and for missing files. It changes nothing.",
  iceberg: "Writes Iceberg metadata for the newest version. It rewrites no data.",
};

const optimizeFields = ({ where, zorder_by: columns }) => [
  field(
    "Only where",
    { name: "where", value: where },
    "A SQL condition. Leave it empty for the whole table.",
  ),
  field(
    "Z-order by",
    { name: "columns", value: columns?.join(", ") },
    "Columns to cluster the rows by, with commas.",
  ),
];

function optimizeOptions({ where, columns }) {
  const names = columns
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean);
  return { where: where.trim() || undefined, zorder_by: names.length > 0 ? names : undefined };
}

function askToRun(table, request) {
  const optimizes = request.type === "optimize";
  ask({
    title: `${jobTitle(request.type)} ${table}`,
    verb: "Start",
    content: [h("p", {}, PURPOSES[request.type]), optimizes && optimizeFields(request)],
    async act(fields) {
      const job = await post(`${tablePath(table)}/jobs`, {
        ...request,
        ...(optimizes && optimizeOptions(fields)),
      });
      go(["jobs", job.id]);
    },
  });
}

export function jobButton(table, request) {
  const deletes = request.type === "vacuum" || request.type === "cleanup";
  return button(jobTitle(request.type), () => (deletes ? askToDelete : askToRun)(table, request));
}

export const jobButtons = (table) =>
  ["optimize", "vacuum", "checkpoint", "cleanup", "check"].map((type) =>
    jobButton(table, { type }),
  );
