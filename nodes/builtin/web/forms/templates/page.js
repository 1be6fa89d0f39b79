/* global document, fetch, history, location, performance, setTimeout, URL, URLSearchParams, window */

// The pages work without this.

const DOUBLE_CLICK_MS = 3000;
const MAX_FAILED_POLLS = 120;

// The button comes back by itself, since a page is not told when the person presses Stop.
function ignoreDoubleClicks(form) {
  const button = form.querySelector("button");
  const enable = () => (button.disabled = false);
  form.addEventListener("submit", () => {
    button.disabled = true;
    setTimeout(enable, DOUBLE_CLICK_MS);
  });
  window.addEventListener("pageshow", enable);
}

function makeLink(id, href) {
  const place = document.getElementById(id);
  const { textContent } = place;
  place.replaceChildren(Object.assign(document.createElement("a"), { href, textContent }));
}

// A first page has the same address for everyone, so only its entry in the browser's history can
// know that it has been sent. In a sandbox, all that outlives a reload is that entry's address, so
// the turn goes in the fragment. People share addresses, so it is there only while it must be.
function rememberSending(remark) {
  const form = remark.closest("form");
  const control = form.elements[remark.dataset.control];
  const name = remark.dataset.query;
  const plain = new URL(location.href);
  plain.hash = "";
  if (plain.searchParams.has(name)) plain.searchParams.delete(name);
  form.action = plain;
  form.addEventListener("submit", () => {
    history.replaceState(null, "", `#${name}=${control.value}`);
  });

  window.addEventListener("pageshow", (event) => {
    const turn = new URLSearchParams(location.hash.slice(1)).get(name);
    if (turn || location.search !== plain.search) history.replaceState(null, "", plain);
    if (!turn) return;
    const result = new URL(plain);
    result.searchParams.set(name, turn);
    const [navigation] = performance.getEntriesByType("navigation");
    if (event.persisted || navigation.type === "back_forward") {
      control.value = turn;
      makeLink("sent-result", result);
      makeLink("sent-anew", plain);
      remark.hidden = false;
    } else if (navigation.type === "reload") {
      location.replace(result);
    }
  });
}

// It asks before it reloads, so that a restart of the server does not leave the browser's error
// page here. The server holds the question until there is news, and says 202 if there is none.
async function reloadOnNews(pauseMs) {
  let failures = 0;
  while (failures < MAX_FAILED_POLLS) {
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
    const asked = fetch(location.href, { method: "HEAD", redirect: "manual", cache: "no-store" });
    const reply = await asked.catch(() => null);
    failures = reply === null || reply.status > 500 ? failures + 1 : 0;
    document.getElementById("offline").hidden = !failures;
    if (!failures && reply.status !== 202) break;
  }
  location.reload();
}

for (const form of document.forms) ignoreDoubleClicks(form);
for (const remark of document.querySelectorAll("#sent")) rememberSending(remark);
for (const card of document.querySelectorAll("[data-pause-s]")) {
  reloadOnNews(card.dataset.pauseS * 1000);
}
document.querySelector("[autofocus]")?.closest(".form-group").scrollIntoView({ block: "nearest" });
