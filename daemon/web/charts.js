// A chart of values over time, and a histogram. Labels are HTML, so only the lines stretch.
import { h, svg } from "./dom.js";
import { clock } from "./format.js";

const SIDE = 1000;
const TIME_LABELS = 4;

/** The least round number that is no less than `value`, and whose half is round too. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

/** The runs of [x, y] between missing values. */
function runsOf(values, top) {
  const runs = [[]];
  values.forEach((value, index) => {
    const x = (SIDE * index) / Math.max(values.length - 1, 1);
    if (value === null) runs.push([]);
    else runs.at(-1).push([x.toFixed(1), (SIDE * (1 - value / top)).toFixed(1)]);
  });
  return runs.filter((run) => run.length > 0);
}

function drawLine({ values, tone, filled }, top) {
  const runs = runsOf(values, top);
  // "h0" makes a dot of a value that has no neighbour.
  const line = runs.map((run) => `M${run.join("L")}h0`);
  const area = runs.map((run) => `M${run[0][0]},${SIDE}L${run.join("L")}V${SIDE}z`);
  return svg(
    "g",
    { class: tone },
    filled && svg("path", { class: "area", d: area.join("") }),
    svg("path", { class: "line", d: line.join("") }),
  );
}

function cursorControls(last, cursor, onCursor) {
  const move = (index) => onCursor(Math.max(0, Math.min(last, index)));
  return {
    tabindex: 0,
    onpointerleave: () => onCursor(null),
    onpointermove(event) {
      const { left, width } = event.currentTarget.getBoundingClientRect();
      move(Math.round((last * (event.clientX - left)) / width));
    },
    onkeydown({ key }) {
      if (key === "ArrowLeft") move((cursor ?? last + 1) - 1);
      if (key === "ArrowRight") move((cursor ?? last) + 1);
      if (key === "Escape") onCursor(null);
    },
  };
}

/**
 * Each line is { name, tone, values, filled }, with a value or null for each of `times`. The legend
 * gives the values at the index `cursor`, or the peaks if that is null.
 */
export function timeChart({ label, times, lines, format, idle, cursor, onCursor }) {
  const last = times.length - 1;
  const peakOf = ({ values }) =>
    values.some((value) => value !== null) ? Math.max(...values) : null;
  const peak = Math.max(...lines.map(peakOf));
  const top = ceiling(peak);
  const entry = (line) =>
    h(
      `span.key.${line.tone}`,
      {},
      `${line.name} `,
      h("b", {}, format(cursor === null ? peakOf(line) : line.values[cursor])),
    );
  const isBrief = times[last] - times[0] < 5 * 60e3;
  const timeLabel = (_, index) =>
    h(
      "span",
      {},
      clock(times[Math.round((last * index) / (TIME_LABELS - 1))]).slice(0, isBrief ? 8 : 5),
    );

  return h(
    "figure.chart",
    {},
    h(
      "figcaption",
      {},
      h("span.muted", {}, cursor === null ? "Peak" : clock(times[cursor])),
      lines.map(entry),
    ),
    h(
      "div.y-axis",
      {},
      [top, top / 2, 0].map((value) => h("span", {}, peak > 0 && format(value))),
    ),
    h(
      "div.plot",
      { role: "img", "aria-label": label, ...cursorControls(last, cursor, onCursor) },
      svg(
        "svg",
        { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none" },
        lines.filter(peakOf).map((line) => drawLine(line, top)),
      ),
      peak === 0 && h("p.muted", {}, idle),
      cursor !== null &&
        h("div.cursor", { style: { left: `${(100 * cursor) / Math.max(last, 1)}%` } }),
    ),
    h("div.x-axis", {}, last > 0 && Array.from({ length: TIME_LABELS }, timeLabel)),
  );
}

/** Each bar is { label, value, text, note }. */
export function histogram(bars) {
  const most = Math.max(1, ...bars.map(({ value }) => value));
  const row = ({ label, value, text, note }) =>
    h(
      "li",
      {},
      h("span", {}, label),
      h(
        "span.track",
        {},
        value > 0 && h("span.bar", { style: { width: `${(100 * value) / most}%` } }),
      ),
      h(value > 0 ? "span.number" : "span.number.muted", {}, text),
      h("span.number.muted", {}, note),
    );
  return h("ul.histogram", {}, bars.map(row));
}
