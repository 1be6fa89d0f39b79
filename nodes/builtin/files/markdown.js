/* exported toHtml, toMarkdown */

function toHtml(markdown, options) {
  const { Converter } = require("showdown");
  return new Converter(options).makeHtml(markdown);
}

function toMarkdown(html, given) {
  const { NodeHtmlMarkdown } = require("node-html-markdown");
  const pair = (rule) => rule && [rule.pattern, rule.replacement];
  const tags = (names) => names && names.split(",").map((name) => name.trim());
  const options = {
    ...given,
    textReplace: given.textReplace.map(pair),
    lineStartEscape: pair(given.lineStartEscape),
    globalEscape: pair(given.globalEscape),
    ignore: tags(given.ignore),
    blockElements: tags(given.blockElements),
  };
  const set = Object.entries(options).filter(([, value]) => value);
  return NodeHtmlMarkdown.translate(html, Object.fromEntries(set));
}
