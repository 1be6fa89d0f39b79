/* global document, window */

// The pages work without this. It keeps a double click from sending a form twice.
for (const form of document.forms) {
  const button = form.querySelector("button");
  form.addEventListener("submit", () => {
    button.disabled = true;
  });
  window.addEventListener("pageshow", () => {
    button.disabled = false;
  });
}
