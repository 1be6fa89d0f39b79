// Every change that the console makes is first shown in a dialog, and made from there.

import { fill, html } from "inspector/dom.js";
import { problem } from "inspector/loading.js";

/**
 * Calls `act` with the fields of `content` once the user confirms, and gives its result. If it
 * throws, the dialog stays open and shows why. If the user backs out, this gives `undefined`.
 */
export function confirmed({ title, content, verb, isDestructive = false, act }) {
  const trouble = html("div");
  const back = html(
    "button",
    { type: "button", autofocus: isDestructive, onclick: () => dialog.close() },
    "Back",
  );
  const confirm = html(isDestructive ? "button.primary.destructive" : "button.primary", verb);
  const buttons = html("div.buttons", back, confirm);
  const form = html("form", { onsubmit }, html("h2", title), content, trouble, buttons);
  // What has been sent cannot be called back, so the dialog stays until the answer has come.
  const oncancel = (event) => confirm.disabled && event.preventDefault();
  const dialog = html("dialog.card", { "aria-label": title, oncancel }, form);
  let result;

  async function onsubmit(event) {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(form));
    back.disabled = confirm.disabled = true;
    try {
      result = await act(fields);
      dialog.close();
    } catch (error) {
      fill(trouble, problem(error));
      back.disabled = confirm.disabled = false;
    }
  }

  return untilClosed(dialog).then(() => result);
}

/** For what only needs to be read. */
export function shown({ title, content }) {
  const close = html("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const form = html("form", html("h2", title), content, html("div.buttons", close));
  const dialog = html("dialog.card", { "aria-label": title }, form);
  form.addEventListener("submit", (event) => event.preventDefault());
  return untilClosed(dialog);
}

function untilClosed(dialog) {
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.remove()));
  });
}
