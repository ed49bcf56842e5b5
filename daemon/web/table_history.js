// A table's versions, and the way to an earlier one.
import { get, tablePath } from "./api.js";
import { h } from "./dom.js";
import { NONE, dateTime, plain, plural } from "./format.js";
import { go, href } from "./links.js";
import { live } from "./live.js";
import { card, facts, grid, muted, pager, submitting } from "./parts.js";

const PAGE_VERSIONS = 25;

function writers({ commit_info: info, transactions }) {
  const names = new Set(
    [...transactions.map(({ principal }) => principal), info?.userName].filter(Boolean),
  );
  return [...names].map(plain).join(", ") || NONE;
}

function operation(entry) {
  const { operationParameters, operationMetrics, userMetadata } = entry.commit_info ?? {};
  const told = Object.entries({
    ...operationParameters,
    ...operationMetrics,
    ...(userMetadata && { userMetadata }),
  });
  const shared =
    entry.transactions.length > 1 &&
    muted(` ${plural(entry.transactions.length, "commit")} in one`);
  const title = [entry.operation ?? NONE, shared];
  if (told.length === 0) return title;
  return h(
    "details",
    {},
    h("summary", {}, title),
    facts(told.map(([name, value]) => [name, plain(value)])),
  );
}

function travelForms(parts) {
  const form = (attributes, toQuery) =>
    h(
      "form.actions",
      { onsubmit: submitting((fields) => go(parts, toQuery(fields))) },
      h("input", { required: true, ...attributes }),
      h("button", {}, "Go"),
    );
  const version = {
    name: "version",
    type: "number",
    min: 0,
    placeholder: "Version",
    "aria-label": "Version",
  };
  const time = { name: "time", type: "datetime-local", step: 1, "aria-label": "Time" };
  // Times are shown to the second, so one that is typed stands for the end of its second.
  const toTimestamp = (fields) => ({ timestamp: new Date(fields.time).getTime() + 999 });
  return h(
    "div.actions",
    {},
    muted("Travel to"),
    form(version, (fields) => fields),
    form(time, toTimestamp),
  );
}

export function historyTab(root, { name, at, query, signal }) {
  const parts = ["tables", name, "history"];
  const columns = [
    [
      "Version",
      ({ version }) => h("a", { href: href(parts, { version, page: query.page }) }, version),
      "number tight",
    ],
    ["Time", ({ timestamp }) => dateTime(timestamp), "tight"],
    ["Operation", operation],
    ["By", writers, "wide"],
    ["Engine", (entry) => muted(plain(entry.commit_info?.engineInfo ?? NONE)), "wide"],
  ];
  const rowOf = ({ version }) => ({
    key: version,
    "aria-current": String(version) === at.version && "true",
  });
  live(root, signal, {
    everyMs: 5000,
    load: () =>
      get(`${tablePath(name)}/history`, { limit: PAGE_VERSIONS, page_token: query.page }, signal),
    draw: ({ history, next_page_token: next }) =>
      card(
        "History",
        travelForms(parts),
        grid(columns, history, rowOf),
        pager(query.page, next, (page) => href(parts, { ...at, page })),
      ),
  });
}
