// Keyboard shortcuts.
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { go } from "./links.js";
import { button, facts } from "./parts.js";
import { switchTheme } from "./theme.js";

function search() {
  const input = document.querySelector("input[role=combobox]");
  if (input) input.select();
  else go(["tables"]);
}

const SHORTCUTS = [
  ["/", "Find a table", search],
  ["g o", "Go to the overview", () => go([])],
  ["g t", "Go to the tables", () => go(["tables"])],
  ["g j", "Go to the jobs", () => go(["jobs"])],
  ["g a", "Go to the audit trail", () => go(["audit"])],
  ["d", "Switch between light and dark", switchTheme],
  ["?", "Show these keys", showKeys],
  ["↑ ↓ Enter", "Choose a table from the list"],
  ["← →", "Read a chart's values"],
  ["Esc", "Close a dialog, or leave a field"],
];

function showKeys() {
  const caps = (keys) => keys.split(" ").map((key) => h("kbd", {}, key));
  const dialog = openDialog(
    "Keyboard shortcuts",
    facts(SHORTCUTS.map(([keys, effect]) => [caps(keys), effect])),
    h(
      "footer.actions",
      {},
      button("Close", () => dialog.close()),
    ),
  );
}

export function startKeys() {
  let prefix = "";
  document.getElementById("keys").onclick = showKeys;
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    if (event.target.matches("input, select")) {
      if (event.key === "Escape") document.querySelector("main").focus();
      return;
    }
    const action = SHORTCUTS.find(([keys]) => keys === prefix + event.key)?.[2];
    prefix = event.key === "g" ? "g " : "";
    if (!action) return;
    event.preventDefault();
    action();
  });
}
