// The audit trail, which only an admin may read.
import { get } from "./api.js";
import { h } from "./dom.js";
import { NONE, dateTime, plain } from "./format.js";
import { go, href, tableLink } from "./links.js";
import { live } from "./live.js";
import { badge, code, empty, grid, heading, muted, pager, submitting } from "./parts.js";

const PAGE_EVENTS = 50;

function detailOf({ detail }) {
  return Object.entries(detail)
    .map(([name, value]) => `${name}: ${plain(value)}`)
    .join(", ");
}

const COLUMNS = [
  ["Time", ({ at }) => dateTime(at), "tight"],
  ["Principal", ({ principal }) => principal ?? NONE],
  ["Action", ({ action }) => h("b", {}, action)],
  ["Table", ({ table }) => (table ? tableLink(table) : NONE)],
  ["Outcome", ({ outcome }) => badge(outcome), "tight"],
  ["Detail", (event) => muted(detailOf(event))],
  ["Request", ({ request_id: id, front }) => muted(front, " ", code(id)), "wide tight"],
];

export function auditPage(root, { query: { table, principal, page }, signal }) {
  const filter = (name, label, value) =>
    h("input", { name, value, placeholder: label, "aria-label": label });
  const form = h(
    "form.actions",
    { onsubmit: submitting((fields) => go(["audit"], fields)) },
    filter("table", "Table", table),
    filter("principal", "Principal", principal),
    h("button", {}, "Filter"),
  );
  const body = h("div.stack");
  root.append(heading("Audit trail", "Who changed what, for admins", form), body);
  live(body, signal, {
    everyMs: 5000,
    load: () => get("v1/audit", { table, principal, limit: PAGE_EVENTS, page_token: page }, signal),
    draw: ({ events, next_page_token: next }) =>
      h(
        "section.card",
        {},
        events.length > 0
          ? grid(COLUMNS, events)
          : empty(
              "No events",
              table || principal ? "None matches the filter." : "Nothing has been changed yet.",
            ),
        pager(page, next, (token) => href(["audit"], { table, principal, page: token })),
      ),
  });
}
