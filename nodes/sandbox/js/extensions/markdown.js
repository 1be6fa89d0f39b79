"use strict";
// Strips Markdown's marks by pattern. A parser would tidy the text more than n8n does.

/** In order. What a pattern captures as `text` stays, and the rest of its match goes. */
const MARKS = {
  listMarker: /^(?<text>[^\S\n]*)(?:[-+*]|\d\.)\s+/gm,
  headingRule: /(?<=\n)==+/g,
  strikethrough: /~~/g,
  fence: /```.*\n/g,
  tag: /<[\w\s"'(),./:;=|-]+[>|\\]/g,
  onlyARule: /^[-=]{2,}\s*$/g,
  footnote: /\[\^.+?\](?:: .*$)?/g,
  lastLinkTarget: /\s{0,2}\[.*?\]: .*$/g,
  image: /!\[.*?\][([].*?[)\]]/g,
  link: /\[(?<text>.*?)\][([].*?[)\]]/g,
  quote: />/g,
  heading: /^#{1,6}\s*(?<text>[^#]*)#{0,6}/gm,
  emphasis: /(?<mark>[_*]{1,3})(?<text>\S.*?\S)\k<mark>/g,
  longCode: /(?<mark>```+)(?<text>.*?)\k<mark>/g,
  code: /`(?<text>.+?)`/g,
  blankLines: /(?<text>\n\n)\n+/g,
};

function removeMarkdown(markdown) {
  const strip = (text, mark) => text.replace(mark, mark.source.includes("<text>") ? "$<text>" : "");
  return Object.values(MARKS).reduce(strip, markdown);
}

module.exports = { removeMarkdown };
