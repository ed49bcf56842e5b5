// One job: its progress while it runs, and then its whole result.
import { get, jobPath } from "./api.js";
import { h } from "./dom.js";
import { NONE, bytes, count, dateTime, plain, words } from "./format.js";
import { cancelButton, hasEnded, jobName, jobOutcome, timeTaken } from "./job_parts.js";
import { tableLink } from "./links.js";
import { live } from "./live.js";
import { badge, card, code, facts, heading, listing, muted, notice, toneOf } from "./parts.js";

function valueOf(name, value) {
  if (typeof value === "number") return /bytes|size/.test(name) ? bytes(value) : count(value);
  if (typeof value === "boolean") return value ? "Yes" : "No";
  return plain(value ?? NONE);
}

const factOf = ([name, value]) => [words(name), valueOf(name, value)];

function resultCards(result) {
  const { lists = [], values = [] } = Object.groupBy(Object.entries(result), ([, value]) =>
    Array.isArray(value) ? "lists" : "values",
  );
  const listCard = ([name, items]) =>
    items.length > 0 && card(words(name), muted(count(items.length)), listing(items));
  return [card("Result", null, facts(values.map(factOf))), lists.map(listCard)];
}

function requestCard(job) {
  const options = Object.entries(job.request).filter(([name]) => name !== "type");
  return card(
    "Request",
    null,
    facts([
      ["Id", code(job.id)],
      ["By", job.scheduled ? "The scheduler" : job.principal],
      ["Submitted", dateTime(job.created)],
      ["Time taken", timeTaken(job)],
      ["Attempts", job.attempts],
      ...options.map(factOf),
    ]),
  );
}

export function jobPage(root, { parts: [, id], signal }) {
  let job;
  // An ended job does not change, and its result may be large.
  const load = async () => (job = job && hasEnded(job) ? job : await get(jobPath(id), {}, signal));
  const view = live(root, signal, {
    everyMs: 500,
    load,
    draw: () => [
      heading(
        [jobName(job), badge(job.state)],
        tableLink(job.table),
        cancelButton(job, view.refresh),
      ),
      job.state !== "cancelled" && notice(toneOf(job.state), jobOutcome(job)),
      !hasEnded(job) &&
        job.error &&
        notice("warning", `The last attempt failed: ${job.error.message}`),
      h("div.columns", {}, requestCard(job), job.result && resultCards(job.result)),
    ],
  });
}
