// What the scheduler will do to a table, what restrains it, and what has been done.
import { get, tablePath } from "./api.js";
import { h } from "./dom.js";
import { NONE, sentence } from "./format.js";
import { jobGrid, jobTitle } from "./job_parts.js";
import { href, jobLink } from "./links.js";
import { live } from "./live.js";
import { badge, card, grid, muted, notice, when } from "./parts.js";
import { holdsCard, pinsCard } from "./restraints.js";

const RECENT_JOBS = 10;

function timing({ job, due, at }) {
  if (job) return jobLink(job, "Under way");
  if (due) return badge("due");
  return at ? when(at) : muted(NONE);
}

function planCard({ policy, scheduled, reason, steps }) {
  const columns = [
    ["Job", (step) => h("b", {}, jobTitle(step.type)), "tight"],
    ["Next", timing, "tight"],
    ["Why", (step) => sentence(step.reason)],
  ];
  return card(
    "Plan",
    policy && muted(`Policy: ${policy}`),
    !scheduled && notice("warning", `Nothing is scheduled: ${reason}`),
    steps.length > 0 && grid(columns, steps),
  );
}

export function maintenanceTab(root, { name, signal }) {
  const part = (route) => get(`${tablePath(name)}/${route}`, {}, signal);
  const recent = () => get("v1/jobs", { table: name, limit: RECENT_JOBS }, signal);
  const view = live(root, signal, {
    everyMs: 3000,
    load: () => Promise.all([part("plan"), part("holds"), part("pins"), recent()]),
    draw: ([plan, { holds }, { pins }, { jobs }]) => [
      planCard(plan),
      h(
        "div.columns",
        {},
        holdsCard(name, holds, view.refresh),
        pinsCard(name, pins, view.refresh),
      ),
      card(
        "Jobs",
        h("a", { href: href(["jobs"], { table: name }) }, "All of this table"),
        jobGrid(jobs, view.refresh),
      ),
    ],
  });
}
