// The pieces that pages are made of.
import { h } from "./dom.js";
import { NONE, count, dateTime, plain, relative, sentence, words } from "./format.js";

const LISTED_MAX = 200;
const TONES = {
  good: ["good", "active", "owned", "succeeded", "ok"],
  warning: ["warning", "frozen", "starting", "taking_over", "refused", "due"],
  critical: ["critical", "failed", "unreachable", "other_owner"],
  busy: ["running"],
};

export const toneOf = (state) =>
  Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "plain";
export const badge = (state, text = words(state)) => h(`span.badge.${toneOf(state)}`, {}, text);
export const code = (text) => h("code", {}, text);
export const muted = (...text) => h("span.muted", {}, text);
export const when = (at) => (at ? h("time", { title: dateTime(at) }, relative(at)) : NONE);
export const button = (text, onclick, kind = "plain") =>
  h(`button.${kind}`, { type: "button", key: text, onclick }, text);

export const heading = (title, subtitle, ...actions) =>
  h(
    "header.heading",
    {},
    h("div", {}, h("h1", {}, title), subtitle && h("p.muted", {}, subtitle)),
    h("div.actions", {}, actions),
  );

export const card = (title, aside, ...body) =>
  h(
    "section.card",
    { key: title, "aria-label": title },
    h("header", {}, h("h2", {}, title), aside),
    body,
  );

/** Each entry is [label, value, note]. */
export const tiles = (entries) =>
  h(
    "dl.tiles",
    {},
    entries.map(([label, value, note]) =>
      h("div", {}, h("dt", {}, label), h("dd", {}, value), note && h("dd.note", {}, note)),
    ),
  );

/** Each entry is [label, value]; one without a value is left out. */
export const facts = (entries) =>
  h(
    "dl.facts",
    {},
    entries
      .filter(([, value]) => value !== null && value !== undefined)
      .map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );

/** Each column is [title, cell(row), class]. `attributes(row)` gives at least a row's `key`. */
export function grid(columns, rows, attributes = () => ({})) {
  const titles = columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title));
  const cells = (row) => columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)));
  const body = rows.map((row) => h("tr", attributes(row), cells(row)));
  return h(
    "div.grid",
    {},
    h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body)),
  );
}

/** The start of a list of any length. */
export function listing(items) {
  const total = items.length;
  const shown = items.slice(0, LISTED_MAX).map((item) => h("li", {}, plain(item)));
  const more = total > shown.length && h("li.muted", {}, `and ${count(total - shown.length)} more`);
  return shown.length > 0 && h("ul.listing", { tabindex: 0 }, shown, more);
}

/** Links of which one is current. Each entry is [text, href, isCurrent]. */
export const choices = (kind, label, entries) =>
  h(
    `nav.${kind}`,
    { "aria-label": label, key: label },
    entries.map(([text, href, current]) =>
      h("a", { href, "aria-current": current && "page" }, text),
    ),
  );

/** `pageAt(token)` gives a page's address. */
export const pager = (token, nextToken, pageAt) =>
  Boolean(token || nextToken) &&
  h(
    "footer.actions",
    {},
    token && h("a.button", { key: "newest", href: pageAt(null) }, "Newest"),
    nextToken && h("a.button", { key: "older", href: pageAt(nextToken) }, "Older"),
  );

export const empty = (title, ...advice) =>
  h("div.empty", {}, h("strong", {}, title), h("p", {}, advice));

export const notice = (tone, ...text) =>
  h(`div.notice.${tone}`, { key: tone, role: tone === "critical" ? "alert" : "status" }, text);
export const problem = (error) => notice("critical", sentence(error.message));

export const field = (label, attributes, hint) =>
  h("label.field", {}, label, h("input", attributes), hint && h("small.muted", {}, hint));
export const checkbox = (label, attributes) =>
  h("label.check", {}, h("input", { type: "checkbox", ...attributes }), label);

/** A form's `onsubmit`, for a function of its fields. */
export const submitting = (use) => (event) => {
  event.preventDefault();
  use(Object.fromEntries(new FormData(event.currentTarget)));
};
