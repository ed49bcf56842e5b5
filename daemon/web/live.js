// Keeps a part of the page up to date, and says so when it cannot.
import { h, render } from "./dom.js";
import { clock, sentence } from "./format.js";
import { button, empty, notice } from "./parts.js";

// A slow answer is asked for less often, so that an open tab costs the daemon little.
const PAUSE_PER_WAIT = 5;
const TITLES = {
  0: "No connection",
  400: "That cannot be shown",
  403: "Not allowed",
  404: "Not found",
};

function failed(error, retry) {
  const state = empty(TITLES[error.status] ?? "Something went wrong", sentence(error.message));
  return h(
    "div.card.failure",
    { key: "failure", role: "alert" },
    state,
    button("Try again", retry),
  );
}

/**
 * Shows `draw(await load())` in `root`, and again after `everyMs`, until `signal` aborts. It rests
 * while the tab is hidden, and after a refusal that asking again would not change.
 */
export function live(root, signal, { load, draw, everyMs }) {
  let data, loadedAt, error, timer;
  let turn = 0;

  function redraw() {
    if (!data) {
      const waiting = h("p.loading", { key: "loading", role: "status" }, "Loading…");
      render(root, error ? failed(error, refresh) : waiting);
      return;
    }
    const stale =
      error && `${sentence(error.message)} This is how things stood at ${clock(loadedAt)}.`;
    render(root, stale && notice("critical", stale), draw(data));
  }

  async function refresh() {
    const own = ++turn;
    const began = Date.now();
    clearTimeout(timer);
    const outcome = await load().then(
      (value) => ({ value }),
      (reason) => ({ reason }),
    );
    if (signal.aborted || own !== turn) return;

    error = outcome.reason;
    const refused = error?.status >= 400 && error.status < 500;
    if (!error) [data, loadedAt] = [outcome.value, Date.now()];
    if (refused) data = null;
    const pause = Math.max(everyMs, (Date.now() - began) * PAUSE_PER_WAIT);
    if (!refused && everyMs) timer = setTimeout(refreshIfSeen, pause);
    redraw();
  }

  function refreshIfSeen() {
    if (!document.hidden && everyMs) refresh();
  }

  document.addEventListener("visibilitychange", refreshIfSeen, { signal });
  signal.addEventListener("abort", () => clearTimeout(timer));
  redraw();
  refresh();
  return { refresh, redraw };
}
