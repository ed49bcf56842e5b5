// Every table, searched as you type. Only the rows in view are in the page.
import { get } from "./api.js";
import { h, render } from "./dom.js";
import { count, plural } from "./format.js";
import { go, href, tableName } from "./links.js";
import { live } from "./live.js";
import { badge, code, empty, heading, muted } from "./parts.js";

const ROW_PX = 44;
const SPARE_ROWS = 5;
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 };

async function loadTables(signal) {
  const tables = [];
  let token = null;
  do {
    const page = await get("v1/tables", { page_token: token }, signal);
    tables.push(...page.tables);
    token = page.next_page_token;
  } while (token);
  const searched = ({ name, location, state }) => `${name} ${location} ${state}`.toLowerCase();
  return tables.map((table) => ({ ...table, searched: searched(table) }));
}

/** The tables that have every word of `text`: first those that have them in their name. */
function search(tables, text) {
  const terms = text.toLowerCase().split(/\s+/);
  const hasAll = (where) => terms.every((term) => where.includes(term));
  const found = tables.filter(({ searched }) => hasAll(searched));
  return found.sort((a, b) => hasAll(b.name) - hasAll(a.name));
}

function row({ name, location, version, state }, index, total, isActive) {
  const attributes = {
    key: name,
    id: `table-${index}`,
    href: href(["tables", name]),
    role: "option",
    tabindex: -1,
    "aria-selected": String(isActive),
    "aria-posinset": index + 1,
    "aria-setsize": total,
    style: { top: `${index * ROW_PX}px`, height: `${ROW_PX}px` },
  };
  return h(
    "a.row",
    attributes,
    h("span.name", { title: name }, tableName(name)),
    h("span.muted.wide", { title: location }, location),
    h("span.number", {}, count(version)),
    h("span", {}, state === "active" ? muted("Active") : badge(state)),
  );
}

function nothingFound(total, text) {
  if (total > 0)
    return empty(`No table matches “${text}”`, "Names, locations and states are searched.");
  return empty("No tables yet, or none that you may read", [
    "Make one with ",
    code("deltactl create"),
    ", or register a bucket's with ",
    code("deltactl discover"),
    ".",
  ]);
}

export function tableListPage(root, { query, signal }) {
  let tables = [];
  let found = [];
  let active = 0;
  const input = h("input.search", {
    type: "search",
    role: "combobox",
    value: query.q,
    placeholder: "Search by name or location",
    autocomplete: "off",
    "aria-label": "Search tables",
    "aria-controls": "tables",
    "aria-expanded": "true",
    oninput,
    onkeydown,
  });
  const body = h("div.stack");
  const scroller = () => body.querySelector(".rows");

  function drawRows() {
    const first = Math.max(0, Math.floor((scroller()?.scrollTop ?? 0) / ROW_PX) - SPARE_ROWS);
    const shown = found.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS);
    const rows = shown.map((table, i) => row(table, first + i, found.length, first + i === active));
    const list = {
      id: "tables",
      role: "listbox",
      "aria-label": "Tables",
      style: { height: `${found.length * ROW_PX}px` },
    };
    const titles = [
      h("span", {}, "Name"),
      h("span.wide", {}, "Location"),
      h("span.number", {}, "Version"),
      h("span", {}, "State"),
    ];
    return [h("div.row.titles", {}, titles), h("div.rows", { tabindex: -1 }, h("div", list, rows))];
  }

  function draw(loaded) {
    if (loaded !== tables) [tables, found] = [loaded, search(loaded, input.value)];
    const share = found.length < tables.length ? `${count(found.length)} of ` : "";
    input.setAttribute("aria-activedescendant", `table-${active}`);
    return [
      h(
        "div.card.flush",
        {},
        found.length > 0 ? drawRows() : nothingFound(tables.length, input.value),
      ),
      h("p.muted", { role: "status" }, share + plural(tables.length, "table")),
    ];
  }

  function oninput() {
    [found, active] = [search(tables, input.value), 0];
    history.replaceState(null, "", href(["tables"], { q: input.value }));
    scroller()?.scrollTo(0, 0);
    view.redraw();
  }

  function onkeydown(event) {
    if (event.key === "Enter" && found[active]) go(["tables", found[active].name]);
    if (!STEPS[event.key] || found.length === 0) return;
    event.preventDefault();
    active = Math.max(0, Math.min(found.length - 1, active + STEPS[event.key]));
    const { scrollTop, clientHeight } = scroller();
    const least = (active + 1) * ROW_PX - clientHeight;
    scroller().scrollTop = Math.min(active * ROW_PX, Math.max(scrollTop, least));
    view.redraw();
  }

  root.append(heading("Tables", null, input), body);
  const view = live(body, signal, { everyMs: 10000, load: () => loadTables(signal), draw });
  body.addEventListener("scroll", view.redraw, { capture: true });
  window.addEventListener("resize", view.redraw, { signal });
  input.focus();
}
