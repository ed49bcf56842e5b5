// A job as each page shows it.
import { jobPath, post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { NONE, bytes, count, duration, plural, sentence } from "./format.js";
import { jobLink, tableLink } from "./links.js";
import { badge, button, empty, grid, muted, when } from "./parts.js";

const TITLES = {
  vacuum: "VACUUM",
  optimize: "OPTIMIZE",
  spark_optimize: "OPTIMIZE with Spark",
  cleanup: "Log cleanup",
  iceberg: "Iceberg export",
};

export const jobTitle = (type) => TITLES[type] ?? sentence(type);
export const jobName = ({ type, request }) =>
  jobTitle(type) + (request.dry_run ? " (dry run)" : "");
export const hasEnded = ({ state }) => state !== "queued" && state !== "running";
export const timeTaken = ({ started, finished }) =>
  started ? duration(Math.max(0, (finished ?? Date.now()) - started)) : NONE;

function resultLine({ type, result }) {
  const { dry_run: dry, files, files_removed: removed } = result;
  switch (type) {
    case "checkpoint":
      return result.written
        ? `Wrote version ${result.version}, ${bytes(result.size_bytes)}`
        : `Version ${result.version} had a checkpoint already`;
    case "vacuum":
    case "cleanup":
      if (files === 0) return "Nothing to delete";
      return `${dry ? "Would delete" : "Deleted"} ${plural(files, "file")}, ${bytes(result.bytes)}`;
    case "check":
      return result.healthy ? "Found no problem" : badge("critical", "Found problems");
    case "convert":
      return `Made a table of ${plural(files, "file")}`;
    case "iceberg":
      return `Exported version ${result.version}, ${plural(result.manifests_written, "new manifest")}`;
    default:
      if (removed === 0) return "Nothing to rewrite";
      if (dry) return `Would rewrite ${plural(removed, "file")}`;
      return `Rewrote ${plural(removed, "file")} as ${count(result.files_added)}`;
  }
}

function progressBar(progress) {
  const { phase, done, total } = progress ?? { phase: "starting" };
  const amount = total > 0 ? `${count(done)} of ${count(total)}` : done > 0 && count(done);
  const bar = h("progress", {
    "aria-label": "Progress",
    ...(total > 0 && { value: done, max: total }),
  });
  return h("span.progress", {}, bar, muted(sentence(phase), amount && `: ${amount}`));
}

/** What the job is doing, or how it ended. */
export function jobOutcome(job) {
  if (job.state === "running") return progressBar(job.progress);
  if (job.state === "queued") return muted(sentence(job.waiting ?? "about to start"));
  if (job.result) return resultLine(job);
  return job.error ? sentence(job.error.message) : NONE;
}

export function cancelButton(job, done) {
  const question = {
    title: `Cancel ${jobName(job)}`,
    verb: "Cancel the job",
    kind: "danger",
    content: h("p", {}, `What it has done to ${job.table} so far stays done.`),
    act: () => post(`${jobPath(job.id)}/cancel`).then(done),
  };
  return !hasEnded(job) && button("Cancel", () => ask(question));
}

export function jobGrid(jobs, refresh) {
  if (jobs.length === 0)
    return empty("No jobs", "Those that you or the scheduler start appear here.");
  const columns = [
    ["Job", (job) => jobLink(job.id, jobName(job))],
    ["Table", (job) => tableLink(job.table)],
    ["State", (job) => badge(job.state), "tight"],
    [
      "Outcome",
      (job) => h("span.outcome", {}, h("span", {}, jobOutcome(job)), cancelButton(job, refresh)),
    ],
    ["By", (job) => muted(job.scheduled ? "scheduler" : job.principal), "wide"],
    ["Submitted", (job) => muted(when(job.created)), "wide tight number"],
  ];
  return grid(columns, jobs, ({ id }) => ({ key: id }));
}
