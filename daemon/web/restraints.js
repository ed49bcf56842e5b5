// Holds and pins: listing, placing and removing them.
import { post, remove, tablePath } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { go, href } from "./links.js";
import { button, card, field, muted, when } from "./parts.js";

const HOLD_HOURS_MAX = 30 * 24;

const labelFields = () => [
  field("Name", { name: "name", maxlength: 200 }, "Leave it empty to have one made up."),
  field("Reason", { name: "reason", maxlength: 1000 }),
];
const labelOf = ({ name, reason }) => ({ name: name || undefined, reason: reason || undefined });

function placeHold(table, done) {
  ask({
    title: "Place a hold",
    verb: "Hold",
    content: [
      h("p", {}, "Scheduled jobs and those of other principals wait until it ends. Commits go on."),
      field("Hours", {
        name: "hours",
        type: "number",
        min: 1,
        max: HOLD_HOURS_MAX,
        value: 1,
        required: true,
      }),
      labelFields(),
    ],
    act: (fields) =>
      post(`${tablePath(table)}/holds`, { ...labelOf(fields), seconds: fields.hours * 3600 }).then(
        done,
      ),
  });
}

export function placePin(table, version, done = () => go(["tables", table, "maintenance"])) {
  ask({
    title: "Pin a version",
    verb: "Pin",
    content: [
      h("p", {}, "VACUUM and log cleanup keep the version readable until the pin is removed."),
      field("Version", {
        name: "version",
        type: "number",
        min: 0,
        value: version,
        placeholder: "The newest",
      }),
      labelFields(),
    ],
    act(fields) {
      const wanted = fields.version === "" ? undefined : Number(fields.version);
      return post(`${tablePath(table)}/pins`, { ...labelOf(fields), version: wanted }).then(done);
    },
  });
}

function restraintList(table, kind, restraints, consequence, done) {
  const askToRemove = (name) =>
    ask({
      title: `Remove the ${kind}`,
      verb: "Remove",
      kind: "danger",
      content: h("p", {}, `Without “${name}”, ${consequence}.`),
      act: () => remove(`${tablePath(table)}/${kind}s`, { [kind]: name }).then(done),
    });
  const item = ({ name, version, principal, reason, expires }) =>
    h(
      "li",
      { key: name },
      h(
        "p",
        {},
        h("b", {}, name),
        kind === "pin" && [
          " ",
          h("a", { href: href(["tables", table, "schema"], { version }) }, `version ${version}`),
        ],
        h("br"),
        muted(reason && `${reason} · `, `by ${principal}`, expires && [" · ends ", when(expires)]),
      ),
      button("Remove", () => askToRemove(name)),
    );
  return restraints.length > 0 && h("ul.findings.bounded", {}, restraints.map(item));
}

export const holdsCard = (table, holds, done) =>
  card(
    "Holds",
    button("Place a hold", () => placeHold(table, done)),
    restraintList(table, "hold", holds, "maintenance may start at once", done) ||
      muted("None. A hold keeps maintenance away for a time, such as during a backfill."),
  );

export const pinsCard = (table, pins, done) =>
  card(
    "Pins",
    button("Pin a version", () => placePin(table, null, done)),
    restraintList(
      table,
      "pin",
      pins,
      "VACUUM and log cleanup may delete that version for good",
      done,
    ) || muted("None. A pin keeps a version readable, whatever the retention."),
  );
