/* exported extract */

/** One object for each page, with what each rule finds in it. */
function extract(pages, rules, style) {
  const { load } = require("cheerio");
  return pages.map((page) => {
    const $ = load(page);
    const found = rules.map((rule) => {
      const value = (elements) => tidy(contentOf(elements, rule, style), style);
      const matches = $(rule.cssSelector);
      const each = () => matches.toArray().map((element) => value($(element)));
      return [rule.key, rule.returnArray ? each() : value(matches)];
    });
    return Object.fromEntries(found);
  });
}

function contentOf(elements, rule, style) {
  if (rule.returnValue === "attribute") {
    return rule.attribute ? elements.attr(rule.attribute) : elements.attr();
  }
  if (rule.returnValue === "html") return elements.html() || undefined;
  if (rule.returnValue === "value") return elements.val()?.toString();
  if (style.text === "laidOut") return layOut(elements.html() ?? "", rule.skipSelectors);
  return style.text === "joined" ? elements.text() : elements.text() || undefined;
}

function layOut(html, skipped) {
  const selectors = (skipped ? skipped.split(",") : []).map((selector) => ({
    selector: selector.trim(),
    format: "skip",
  }));
  return require("html-to-text").convert(html, { selectors });
}

function tidy(value, { trim, cleanUp }) {
  if (typeof value !== "string") return value;
  if (cleanUp) return value.trim().replace(/[\r\n]/g, "").replace(/\s+/g, " ");
  return trim ? value.trim() : value;
}
