// The stack, the waiting area and the events at a step.

import { fill, html } from "inspector/dom.js";
import { counted, date, number, time } from "inspector/format.js";
import { openState } from "inspector/graph/graph.js";
import { later } from "inspector/loading.js";
import { empty } from "inspector/widgets.js";

export function momentPanels({ get, choose }) {
  const stack = panel("Stack");
  const waiting = panel("Waiting area");
  const events = panel("Events");

  function nodeButton(node) {
    return html("button.name", { onclick: () => choose(node) }, node);
  }

  function job({ node, items, step }, moment) {
    const open = moment.open.find((each) => each.step === step);
    const reasons = open ? [] : moment.deferred.filter((each) => each.node === node);
    const waiting = reasons.length ? "deferred" : "stacked";
    return html(
      "li",
      { "data-state": open ? openState(open, moment) : waiting },
      nodeButton(node),
      html("span.count", items.length > 1 ? items.join(" + ") : counted(items[0] ?? 0, "item")),
      open && html("p.doing", `step ${number(step)}: ${open.text}`),
      reasons.map(({ text }) => html("p.doing", text)),
    );
  }

  function requested({ node, step, text }, moment) {
    return html(
      "li",
      { "data-state": openState({}, moment) },
      html("button.name", { onclick: () => choose(node, { step }) }, node),
      html("p.doing", `step ${number(step)}: ${text}`),
    );
  }

  function heldBack({ node, text }) {
    return html("li", { "data-state": "deferred" }, nodeButton(node), html("p.doing", text));
  }

  function join({ node, slots, slotCount }) {
    const rows = slots.map(({ slot, items }) =>
      html("div.slot", html("span.count", `slot ${slot}`), items.map(arrival)),
    );
    return html("li", { "data-state": "parked" }, nodeButton(node), rows, rest(slotCount, slots));
  }

  function moreEvents(moment, after) {
    async function load() {
      const page = await get("/history", { after });
      const events = page.events.filter((each) => each.seq <= moment.seq);
      const hasMore = page.next && page.next < moment.seq;
      return [eventList(events, moment), hasMore && moreEvents(moment, page.next)];
    }
    const onclick = ({ target }) => target.replaceWith(later(load));
    return html("button.more", { onclick }, "More events");
  }

  function show(moment) {
    const jobs = moment.stack.map((each) => job(each, moment));
    const requests = Object.values(moment.requestedCounts).reduce((sum, each) => sum + each, 0);
    stack.show(
      moment.stackSize,
      jobs.length ? html("ol", jobs) : empty("Nothing is left to run."),
      rest(moment.stackSize, jobs),
      requests > 0 && [
        html("h3", "Requested", html("span.count", number(requests))),
        html("ol", moment.requested.map((each) => requested(each, moment))),
        rest(requests, moment.requested),
      ],
    );
    const early = moment.deferred.filter((each) => !moment.stacked.includes(each.node));
    const joins = [...moment.waiting.map(join), ...early.map(heldBack)];
    waiting.show(
      moment.waiting.reduce((sum, each) => sum + each.slotCount, 0),
      joins.length ? html("ul", joins) : empty("No join is waiting."),
    );
    events.show(
      `step ${number(moment.step)}`,
      eventList(moment.events, moment),
      moment.moreEvents && moreEvents(moment, moment.events.at(-1).seq),
    );
  }

  return { element: html("div.moment", stack.element, waiting.element, events.element), show };
}

function panel(title) {
  const tally = html("span.count");
  const body = html("div.body");
  return {
    element: html("section.card", { "aria-label": title }, html("h2", title, tally), body),
    show(count, ...content) {
      fill(tally, count ? number(count) : null);
      fill(body, content);
    },
  };
}

function arrival(count, index) {
  const what = count === null ? "has not arrived" : `has ${counted(count, "item")}`;
  return html(
    count === null ? "span.arrival.missing" : "span.arrival",
    { title: `Input ${index + 1} ${what}` },
    count ?? "·",
  );
}

function rest(total, shown) {
  return total > shown.length && empty(`and ${number(total - shown.length)} more`);
}

function eventList(events, moment) {
  return html(
    "ol",
    events.map((each) => event(each, each.step < moment.step)),
  );
}

function event({ type, at, step, text, error, result }, isOfEarlierStep) {
  const isBad = Boolean(error) || (result !== undefined && result !== "succeeded");
  return html(
    isBad ? "li.event.bad" : "li.event",
    html("time", { datetime: at, title: `${type}, ${date(at)}` }, time(at)),
    html("span", text, isOfEarlierStep && html("span.count", ` (step ${number(step)})`)),
  );
}
