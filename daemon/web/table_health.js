// A table's health with its reasons, and the sizes of its files.
import { get, tablePath } from "./api.js";
import { histogram } from "./charts.js";
import { h } from "./dom.js";
import { bytes, count, plural, sentence } from "./format.js";
import { jobButton } from "./job_actions.js";
import { live } from "./live.js";
import { badge, card, empty, facts, muted } from "./parts.js";

function healthCard(name, health) {
  const finding = ({ severity, kind, message, job }) =>
    h(
      "li",
      { key: kind },
      badge(severity),
      h("p", {}, sentence(message)),
      job && jobButton(name, job),
    );
  return card(
    "Health",
    badge(health.status),
    health.findings.length > 0
      ? h("ul.findings", {}, health.findings.map(finding))
      : h("p", {}, "Nothing about this table needs attention."),
    facts([
      ["Small files", count(health.small_files)],
      ["Files with deletion vectors", count(health.files_with_vectors)],
      ["Rows that they hide", count(health.deleted_rows)],
      ["Commits since a checkpoint", count(health.commits_since_checkpoint)],
    ]),
  );
}

function sizesCard({ file_sizes: sizes, num_files: files, size_bytes: total }) {
  if (files === 0) return card("File sizes", null, empty("No files", "The table holds no data."));
  const bar = (size, index) => ({
    label:
      size.up_to === null
        ? `Over ${bytes(sizes[index - 1]?.up_to ?? 0)}`
        : `Up to ${bytes(size.up_to)}`,
    value: size.files,
    text: plural(size.files, "file"),
    note: size.files > 0 && bytes(size.bytes),
  });
  return card("File sizes", muted(`${bytes(total / files)} on average`), histogram(sizes.map(bar)));
}

export function healthTab(root, { name, signal }) {
  live(root, signal, {
    everyMs: 5000,
    load: () => get(`${tablePath(name)}/health`, {}, signal),
    draw: (health) => h("div.columns", {}, healthCard(name, health), sizesCard(health)),
  });
}
