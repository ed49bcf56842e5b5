// The first page: whether the lake is healthy, and how commits are going.
import { get } from "./api.js";
import { histogram, timeChart } from "./charts.js";
import { h } from "./dom.js";
import { count, decimal, duration, plural, sentence } from "./format.js";
import { jobGrid } from "./job_parts.js";
import { href, jobLink, tableLink } from "./links.js";
import { live } from "./live.js";
import { badge, card, choices, empty, heading, muted, tiles } from "./parts.js";

const RANGES = { "15m": "15 minutes", "24h": "24 hours" };
const FRONTS = {
  rest: "REST",
  log: "LogStore",
  gateway: "S3 gateway",
  dynamodb: "DynamoDB",
  unity: "Unity Catalog",
};
const ATTENTION_SHOWN_MAX = 50;
const RECENT_JOBS = 5;
const STEP_SECONDS_MIN = 2;

const isCritical = ({ severity }) => severity === "critical";

function verdict(attention) {
  if (attention.length === 0) return badge("good", "Nothing needs attention");
  const text = `${plural(attention.length, "thing")} to look at`;
  return badge(attention.some(isCritical) ? "critical" : "warning", text);
}

function attentionCard(attention) {
  const item = ({ severity, message, table, job, storage }) =>
    h(
      "li",
      {},
      badge(severity),
      h("p", {}, sentence(message)),
      h(
        "span.actions",
        {},
        table && tableLink(table),
        job && jobLink(job, "See the job"),
        storage && muted(storage),
      ),
    );
  const worstFirst = attention.toSorted((a, b) => isCritical(b) - isCritical(a));
  const hidden = attention.length - ATTENTION_SHOWN_MAX;
  return card(
    "Needs attention",
    hidden > 0 && muted(`${count(hidden)} more are not shown`),
    h("ul.findings.bounded", {}, worstFirst.slice(0, ATTENTION_SHOWN_MAX).map(item)),
  );
}

function totalTiles({ totals }, { jobs, storages }) {
  return tiles([
    [
      "Tables",
      count(totals.tables),
      storages.length > 0 && `in ${plural(storages.length, "storage")}`,
    ],
    ["Commits", count(totals.commits), "since the start"],
    ["Conflicts", count(totals.conflicts), `${count(totals.bypassed)} written around deltad`],
    ["Queued commits", count(totals.queued), `${plural(totals.pending_claims, "claim")} pending`],
    ["Running jobs", count(jobs.running ?? 0), `${count(jobs.queued ?? 0)} queued`],
  ]);
}

function chartCards({ now, series: steps, step_seconds: step }, cursor, onCursor) {
  // The newest step is not over: its rate is that of its part so far, once that says anything.
  const secondsOf = ({ at }) => Math.min(step, (now - at) / 1000);
  const series = steps.filter((point) => secondsOf(point) >= STEP_SECONDS_MIN);
  const times = series.map(({ at }) => at);
  const shared = {
    times,
    cursor: cursor >= 0 && cursor < times.length ? cursor : null,
    onCursor,
    idle: "No commits in this time",
  };
  const rate = (name) => series.map((point) => point[name] / secondsOf(point));
  const latency = (name) => series.map((point) => point[name]);
  const rates = [
    { name: "Commits", tone: "first", values: rate("commits"), filled: true },
    { name: "Conflicts", tone: "second", values: rate("conflicts") },
  ];
  const latencies = [
    { name: "Median", tone: "first", values: latency("latency_p50_ms") },
    { name: "99th percentile", tone: "third", values: latency("latency_p99_ms") },
  ];
  const chart = (label, lines, format) =>
    card(label, null, timeChart({ ...shared, label, lines, format }));
  return h(
    "div.columns",
    { key: "charts" },
    chart("Commit rate", rates, (value) => `${decimal(value)}/s`),
    chart("Commit latency", latencies, duration),
  );
}

function frontsCard(fronts) {
  const bar = ({ name, commits, conflicts }) => ({
    label: FRONTS[name] ?? sentence(name),
    value: commits,
    text: count(commits),
    note: plural(conflicts, "conflict"),
  });
  return card("Commits by front", null, histogram(fronts.map(bar)));
}

function storagesCard(storages) {
  const item = ({ name, url, state, problem }) =>
    h("li", {}, badge(state), h("p", {}, h("b", {}, name), " ", muted(problem ?? url)));
  const none = empty("None to show", "A storage is listed for those who may read all of it.");
  return card(
    "Storages",
    null,
    storages.length > 0 ? h("ul.findings", {}, storages.map(item)) : none,
  );
}

export function overviewPage(root, { query, signal }) {
  const range = Object.hasOwn(RANGES, query.range) ? query.range : "15m";
  const rangeLink = ([name, text]) => [text, href([], { range: name }), name === range];
  let cursor = null;

  function moveCursor(index) {
    if (index === cursor) return;
    cursor = index;
    view.redraw();
  }

  const view = live(root, signal, {
    everyMs: 2000,
    load: () =>
      Promise.all([
        get("v1/overview", { range }, signal),
        get("v1/status", {}, signal),
        get("v1/jobs", { limit: RECENT_JOBS }, signal),
      ]),
    draw: ([overview, status, { jobs }]) => [
      heading(
        ["Overview", verdict(overview.attention)],
        `deltad ${status.version}, up for ${duration(Math.max(status.uptime_seconds, 1) * 1000)}`,
        choices("segments", "Time range", Object.entries(RANGES).map(rangeLink)),
      ),
      overview.attention.length > 0 && attentionCard(overview.attention),
      totalTiles(overview, status),
      chartCards(overview, cursor, moveCursor),
      card(
        "Recent jobs",
        h("a", { href: href(["jobs"]) }, "All jobs"),
        jobGrid(jobs, view.refresh),
      ),
      h("div.columns", {}, frontsCard(overview.fronts), storagesCard(status.storages)),
    ],
  });
}
