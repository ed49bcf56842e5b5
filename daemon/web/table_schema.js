// A version's columns, properties and protocol.
import { get, tablePath } from "./api.js";
import { h } from "./dom.js";
import { count, dateTime, plain } from "./format.js";
import { live } from "./live.js";
import { badge, card, code, facts, grid, muted } from "./parts.js";

const COLUMNS_SHOWN_MAX = 2000;
const INDENT_REM = 1.25;

function typeName(type) {
  if (type.type === "array") return `array<${typeName(type.elementType)}>`;
  if (type.type === "map") return `map<${typeName(type.keyType)}, ${typeName(type.valueType)}>`;
  return type.type ?? type;
}

/** The fields of every struct within `type`, each after its parent. */
function fieldsOf(type, depth = 0) {
  if (type.type === "array") return fieldsOf(type.elementType, depth);
  if (type.type === "map")
    return [type.keyType, type.valueType].flatMap((part) => fieldsOf(part, depth));
  return (type.fields ?? []).flatMap((field) => [
    { ...field, depth },
    ...fieldsOf(field.type, depth + 1),
  ]);
}

function columnsCard({ schemaString, partitionColumns }) {
  const fields = fieldsOf(JSON.parse(schemaString));
  const traits = ({ name, depth, nullable }) => [
    depth === 0 && partitionColumns?.includes(name) && badge("running", "Partition"),
    nullable === false && badge("plain", "Not null"),
  ];
  const columns = [
    [
      "Name",
      ({ name, depth }) =>
        h("b.indented", { style: { marginLeft: `${depth * INDENT_REM}rem` } }, name),
    ],
    ["Type", (field) => h("span.actions", {}, code(typeName(field.type)), traits(field))],
    ["Comment", ({ metadata }) => muted(plain(metadata?.comment ?? ""))],
  ];
  const share = fields.length > COLUMNS_SHOWN_MAX && `The first ${count(COLUMNS_SHOWN_MAX)} of `;
  return card(
    "Columns",
    muted(share, count(fields.length)),
    grid(columns, fields.slice(0, COLUMNS_SHOWN_MAX)),
  );
}

function propertiesCard({ configuration }) {
  const entries = Object.entries(configuration ?? {}).map(([name, value]) => [
    code(name),
    plain(value),
  ]);
  return card("Properties", null, entries.length > 0 ? facts(entries) : muted("None is set."));
}

function protocolCard({ protocol, metadata }) {
  return card(
    "Protocol",
    null,
    facts([
      ["Reader version", protocol.minReaderVersion],
      ["Writer version", protocol.minWriterVersion],
      ["Features", protocol.writerFeatures?.join(", ")],
      ["Table id", code(metadata.id)],
      ["Created", metadata.createdTime && dateTime(metadata.createdTime)],
    ]),
  );
}

export function schemaTab(root, { name, at, signal }) {
  live(root, signal, {
    everyMs: 30000,
    load: () => get(`${tablePath(name)}/snapshot`, at, signal),
    draw: (snapshot) => [
      columnsCard(snapshot.metadata),
      h("div.columns", {}, propertiesCard(snapshot.metadata), protocolCard(snapshot)),
    ],
  });
}
