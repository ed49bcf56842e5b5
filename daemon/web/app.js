// Signs in, and shows the page that the address names.
import { forgetToken, get, hasToken, session, setToken } from "./api.js";
import { auditPage } from "./audit.js";
import { closeDialogs } from "./dialog.js";
import { h, render } from "./dom.js";
import { jobPage } from "./job.js";
import { jobListPage } from "./job_list.js";
import { startKeys } from "./keys.js";
import { here, href } from "./links.js";
import { live } from "./live.js";
import { overviewPage } from "./overview.js";
import { button, empty, muted } from "./parts.js";
import { signInPage } from "./sign_in.js";
import { tablePage } from "./table.js";
import { tableListPage } from "./table_list.js";
import { startTheme } from "./theme.js";

// A page is a function of its root element and { parts, query, signal }.
const SECTIONS = [
  { path: "", title: "Overview", page: overviewPage },
  { path: "tables", title: "Tables", page: tableListPage, itemPage: tablePage },
  { path: "jobs", title: "Jobs", page: jobListPage, itemPage: jobPage },
  { path: "audit", title: "Audit", page: auditPage },
];

const main = document.querySelector("main");
const sections = document.getElementById("sections");
const account = document.getElementById("account");
let leaving = new AbortController();
let signedIn = false;

function newPage(title) {
  leaving.abort();
  leaving = new AbortController();
  closeDialogs();
  document.title = `${title} · deltad`;
  main.replaceChildren(h("div.stack"));
  return main.firstChild;
}

function missingPage(root) {
  render(root, empty("There is no such page", h("a", { href: href([]) }, "Go to the overview")));
}

function route() {
  if (!signedIn) return;
  const { parts, query } = here();
  const section = SECTIONS.find(({ path }) => path === (parts[0] ?? ""));
  const link = ({ path, title }) =>
    h("a", { href: href([path]), "aria-current": path === section?.path && "page" }, title);
  const page = (parts.length > 1 ? section?.itemPage : section?.page) ?? missingPage;
  const root = newPage(parts[1] ?? section?.title ?? "Not found");

  render(sections, SECTIONS.map(link));
  main.focus({ preventScroll: true });
  page(root, { parts, query, signal: leaving.signal });
}

function signOut(wasRefused) {
  signedIn = false;
  forgetToken();
  render(sections);
  render(account);
  signInPage(newPage("Sign in"), wasRefused, (token) => {
    setToken(token);
    connect();
  });
}

function enter({ principal }) {
  signedIn = true;
  render(
    account,
    hasToken() && [muted(principal), button("Sign out", () => signOut(false), "quiet")],
  );
  route();
}

function connect() {
  const root = newPage("Connecting");
  const { signal } = leaving;
  // Entering leaves this page, so there is never anything to draw but a failure.
  live(root, signal, { load: () => get("v1/status", {}, signal).then(enter), everyMs: 3000 });
}

session.addEventListener("refused", () => signOut(hasToken()));
window.addEventListener("hashchange", route);
startTheme();
startKeys();
connect();
