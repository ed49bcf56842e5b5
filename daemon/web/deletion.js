// VACUUM and log cleanup. The button that deletes exists only beside a dry run of the same options.
import { get, jobPath, post, tablePath } from "./api.js";
import { openDialog } from "./dialog.js";
import { h, render } from "./dom.js";
import { bytes, count, plural, sentence } from "./format.js";
import { hasEnded, jobOutcome, jobTitle } from "./job_parts.js";
import { go } from "./links.js";
import { button, checkbox, field, listing, muted, notice, problem, submitting } from "./parts.js";

const PURPOSES = {
  vacuum: "Deletes the data files that no retained or pinned version needs.",
  cleanup: "Deletes the commits and checkpoints that have passed the log's retention.",
};

const vacuumFields = (request) => [
  field("Retention in hours", {
    name: "hours",
    type: "number",
    min: 0,
    step: "any",
    value: request.retention_hours,
    placeholder: "The table's own",
  }),
  checkbox("Look only for files that the log has removed", { name: "lite", checked: request.lite }),
  checkbox("Allow a retention that is shorter than is safe", { name: "force" }),
];

const vacuumOptions = ({ hours, lite, force }) => ({
  retention_hours: hours ? Number(hours) : undefined,
  lite: lite ? true : undefined,
  force: force ? true : undefined,
});

function findings({ files, bytes: size, paths = [], retention_hours: hours, note }, forced) {
  const retention = hours !== undefined && ` The retention is ${count(hours)} hours.`;
  if (files === 0)
    return [
      notice("good", h("p", {}, "The dry run found nothing to delete.", retention)),
      note && muted(sentence(note)),
    ];
  return [
    notice(
      "warning",
      h(
        "p",
        {},
        "The dry run would delete ",
        h("b", {}, `${plural(files, "file")}, ${bytes(size)}`),
        ".",
        retention,
      ),
    ),
    listing(paths),
    note && muted(sentence(note)),
    forced &&
      notice("critical", "With a short retention, a running reader or writer may lose its files."),
    muted(
      "This cannot be undone. The job looks again when it runs, and also takes what has expired by then.",
    ),
  ];
}

/** Calls `show(job)` until the job ends. If `signal` aborts first, the job is cancelled. */
async function dryRun(table, request, signal, show) {
  let job = await post(`${tablePath(table)}/jobs`, { ...request, dry_run: true });
  while (!hasEnded(job)) {
    if (signal.aborted) return post(`${jobPath(job.id)}/cancel`);
    show(job);
    job = await get(jobPath(job.id), { wait: 0.5 });
  }
  if (!job.result) throw new Error(job.error?.message ?? "the dry run was cancelled");
  return job;
}

export function askToDelete(table, suggested) {
  const { type } = suggested;
  const outcome = h("div.stack");
  const actions = h("footer.actions");
  const options = type === "vacuum" && vacuumFields(suggested);
  const form = h(
    "form.stack",
    { oninput: outdate, onsubmit: submitting(preview) },
    h("p", {}, PURPOSES[type]),
    options,
    outcome,
    actions,
  );
  let current = new AbortController();

  function show(content, confirm) {
    render(outcome, content);
    render(
      actions,
      button("Close", () => dialog.close()),
      h("button", {}, "Dry run"),
      confirm,
    );
  }

  function outdate() {
    current.abort();
    show(muted("The options have changed. Make a dry run to see what they would delete."));
  }

  async function start(request) {
    show(muted("Starting…"));
    try {
      go(["jobs", (await post(`${tablePath(table)}/jobs`, request)).id]);
    } catch (error) {
      show(problem(error));
    }
  }

  async function preview(fields) {
    current.abort();
    current = new AbortController();
    const signal = AbortSignal.any([current.signal, dialog.signal]);
    const request = { type, ...vacuumOptions(fields) };
    const waiting = (text) => show(notice("plain", h("b", {}, "Dry run"), text));
    waiting();
    try {
      const { result } = await dryRun(table, request, signal, (job) => waiting(jobOutcome(job)));
      if (signal.aborted) return;
      const confirm = button(
        `Delete ${plural(result.files, "file")}`,
        () => start(request),
        "danger",
      );
      show(findings(result, request.force), result.files > 0 && confirm);
    } catch (error) {
      if (!signal.aborted) show(problem(error));
    }
  }

  show();
  const dialog = openDialog(`${jobTitle(type)} ${table}`, form);
  form.requestSubmit();
}
