// Modal dialogs. The browser traps the focus, closes on Escape and gives the focus back.
import { h, render } from "./dom.js";
import { button, problem, submitting } from "./parts.js";

/** The caller fills `body`. `signal` aborts when the dialog closes. */
export function openDialog(title, ...content) {
  const body = h("div.stack", {}, content);
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title), body);
  const closing = new AbortController();
  dialog.addEventListener("close", () => {
    closing.abort();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  return { body, signal: closing.signal, close: () => dialog.close() };
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** Asks before `act(fields)`, and stays open with the reason if that fails. */
export function ask({ title, content, verb, kind = "primary", act }) {
  const outcome = h("div");
  const confirm = h(`button.${kind}`, {}, verb);
  const onsubmit = submitting(async (fields) => {
    confirm.disabled = true;
    try {
      await act(fields);
      dialog.close();
    } catch (error) {
      render(outcome, problem(error));
      confirm.disabled = false;
      confirm.focus();
    }
  });
  const actions = h(
    "footer.actions",
    {},
    button("Close", () => dialog.close()),
    confirm,
  );
  const dialog = openDialog(title, h("form.stack", { onsubmit }, content, outcome, actions));
}
