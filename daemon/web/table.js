// One table: its figures, the buttons for jobs, and a tab. The address may name an earlier version.
import { get, tablePath } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, dateTime } from "./format.js";
import { jobButtons } from "./job_actions.js";
import { href, tableName } from "./links.js";
import { live } from "./live.js";
import { badge, button, choices, code, heading, notice, tiles, when } from "./parts.js";
import { placePin } from "./restraints.js";
import { filesTab } from "./table_files.js";
import { healthTab } from "./table_health.js";
import { historyTab } from "./table_history.js";
import { maintenanceTab } from "./table_maintenance.js";
import { schemaTab } from "./table_schema.js";

// A tab is a function of its root element and { name, at, query, signal }. Those that travel show
// the version that `at` names; the others always show the present.
const TABS = [
  { path: "health", title: "Health", show: healthTab },
  { path: "schema", title: "Schema", show: schemaTab, travels: true },
  { path: "history", title: "History", show: historyTab, travels: true },
  { path: "files", title: "Files", show: filesTab, travels: true },
  { path: "maintenance", title: "Maintenance", show: maintenanceTab },
];

function pastNotice(table, snapshot, tab) {
  return notice(
    "busy",
    h(
      "p",
      {},
      `This is version ${snapshot.version}, of ${dateTime(snapshot.timestamp)}. The newest is ${table.version}.`,
    ),
    button("Pin this version", () => placePin(table.name, snapshot.version)),
    h("a.button", { href: href(["tables", table.name, tab.path]) }, "Back to the newest"),
  );
}

function summary(table, snapshot, travelled, tab) {
  const title = [
    h("span", {}, tableName(table.name)),
    table.state !== "active" && badge(table.state),
  ];
  const top = heading(title, code(table.location), jobButtons(table.name));
  if (snapshot instanceof Error) {
    const back =
      travelled &&
      h("a.button", { href: href(["tables", table.name, tab.path]) }, "Back to the newest");
    return [
      top,
      notice("critical", h("p", {}, `This version cannot be read: ${snapshot.message}`), back),
    ];
  }
  return [
    top,
    snapshot.metadata.description && h("p.comment", {}, snapshot.metadata.description),
    travelled && pastNotice(table, snapshot, tab),
    tiles([
      ["Version", count(snapshot.version)],
      ["Committed", when(snapshot.timestamp)],
      ["Rows", count(snapshot.num_records)],
      ["Files", count(snapshot.num_files)],
      ["Size", bytes(snapshot.size_bytes)],
    ]),
  ];
}

export function tablePage(root, { parts: [, name, tabPath], query, signal }) {
  const tab = TABS.find(({ path }) => path === tabPath) ?? TABS[0];
  const at = tab.travels ? { version: query.version, timestamp: query.timestamp } : {};
  const tabLink = (other) => [
    other.title,
    href(["tables", name, other.path], other.travels ? at : {}),
    other === tab,
  ];
  const [top, body] = [h("div.stack"), h("div.stack")];
  root.append(top, body);

  // A table whose log cannot be read still has jobs, holds and a history.
  const snapshot = () => get(`${tablePath(name)}/snapshot`, at, signal).catch((error) => error);
  live(top, signal, {
    everyMs: 3000,
    load: () => Promise.all([get(tablePath(name), {}, signal), snapshot()]),
    draw([table, state]) {
      if (!body.hasChildNodes()) tab.show(body, { name: table.name, at, query, signal });
      return [
        summary(table, state, Boolean(at.version || at.timestamp), tab),
        choices("tabs", "Views of the table", TABS.map(tabLink)),
      ];
    },
  });
}
