// The items of an input or an output.

import { html } from "inspector/dom.js";
import { counted, size } from "inspector/format.js";
import { download, excerpt, fileContent, source } from "inspector/run/excerpts.js";
import { PAGE, disclosure, empty, paged } from "inspector/widgets.js";

/** The JSON of one item, which for a Python step is the value that it takes or gives. */
export async function value(get, port, index = 0) {
  if (!port.payload) return html("pre", "{}");
  const { items } = await get(`/payloads/${port.payload}/items`, { offset: index, limit: 1 });
  return items.map((each) => jsonOf(get, port, each));
}

function jsonOf(get, port, { index, json }) {
  return excerpt(json, source(get, port.payload, `item-${index}.json`, index));
}

/** `trace(index)` follows an item back. The item `at` is marked, and its page comes first. */
export async function items(get, port, { trace, at } = {}) {
  if (!port.count) return empty("No items.");
  if (!port.payload) return empty(`${counted(port.count, "item")} with no data.`);

  function item(shown) {
    const { index, files } = shown;
    const onclick = ({ target }) => {
      target.closest(".item").append(trace(index));
      target.remove();
    };
    return html(
      index === at ? "li.item.marked" : "li.item",
      html("h4", `Item ${index}`, trace && html("button.name", { onclick }, "Where from?")),
      jsonOf(get, port, shown),
      files.map((file) => {
        const summary = `${file.field}: ${file.name ?? "a file"} (${file.mimeType}, ${size(file.size)})`;
        return disclosure(summary, () => fileContent(get, file));
      }),
    );
  }

  async function pageAt(offset) {
    const page = await get(`/payloads/${port.payload}/items`, { offset, limit: PAGE });
    return html("ol", page.items.map(item));
  }

  const saving = download(source(get, port.payload, "items.json"), "Save all items as JSON");
  return [await paged(port.count, pageAt, at), html("p.whole", saving)];
}
