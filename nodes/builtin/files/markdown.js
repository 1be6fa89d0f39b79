/* exported toHtml, toMarkdown */

/** Setting a converter up takes longer than a short text does, so the last one is kept. */
function keepingLast(make) {
  let last;
  return (options) => {
    const key = JSON.stringify(options);
    if (last?.key !== key) last = { key, converter: make(options) };
    return last.converter;
  };
}

const htmlConverter = keepingLast((options) => new (require("showdown").Converter)(options));
const markdownConverter = keepingLast(newMarkdownConverter);

function toHtml(markdown, options) {
  return htmlConverter(options).makeHtml(markdown);
}

function toMarkdown(html, options) {
  return markdownConverter(options).translate(html);
}

function newMarkdownConverter(given) {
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
  return new NodeHtmlMarkdown(Object.fromEntries(set));
}
