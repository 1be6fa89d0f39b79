/* exported partsOf */

/** What the selector finds in a page: as HTML, or as text without the omitted elements. */
function partsOf(page, selector, asText, omitted) {
  const $ = require("cheerio").load(page);
  const selectors = omitted.map((each) => ({ selector: each, format: "skip" }));
  return $(selector)
    .toArray()
    .map((element) => $(element).html() ?? "")
    .map((html) => (asText ? require("html-to-text").convert(html, { selectors }) : html))
    .map((text) => text.replace(/\s+/g, " ").trim());
}
