// The jobs of all tables, or of one.
import { get } from "./api.js";
import { h } from "./dom.js";
import { words } from "./format.js";
import { jobGrid } from "./job_parts.js";
import { href, tableLink } from "./links.js";
import { live } from "./live.js";
import { choices, heading, pager } from "./parts.js";

const PAGE_JOBS = 50;
const STATES = ["running", "queued", "succeeded", "failed", "cancelled"];

export function jobListPage(root, { query: { table, state, page }, signal }) {
  const stateLink = (name) => [
    words(name ?? "all"),
    href(["jobs"], { table, state: name }),
    name === state,
  ];
  const body = h("div.stack");
  root.append(
    heading(
      "Jobs",
      table && ["Of ", tableLink(table)],
      choices("segments", "State", [undefined, ...STATES].map(stateLink)),
    ),
    body,
  );
  const view = live(body, signal, {
    everyMs: 1000,
    load: () => get("v1/jobs", { table, state, limit: PAGE_JOBS, page_token: page }, signal),
    draw: ({ jobs, next_page_token: next }) =>
      h(
        "section.card",
        {},
        jobGrid(jobs, view.refresh),
        pager(page, next, (token) => href(["jobs"], { table, state, page: token })),
      ),
  });
}
