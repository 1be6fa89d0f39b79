// An answer is anyone's text. markdown-it parses it, and the elements are made here from its
// tokens, so no text is ever read as HTML, and nothing is made that loads by itself.
import MarkdownIt from "markdown-it";

const parser = new MarkdownIt({ html: false, linkify: true });
// A relative address would lead into this server, where a GET may start a workflow.
parser.validateLink = (address) => /^(https?:\/\/|mailto:|tel:)/i.test(address);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function rendered(text) {
  const root = document.createDocumentFragment();
  if (isJson(text)) root.append(codeBlock(text));
  else add(root, parser.parse(text, {}));
  return root;
}

/** A workflow may answer with a whole item, whose stars and underscores are not Markdown. */
function isJson(text) {
  try {
    return text.startsWith("{") && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

function add(root, tokens) {
  const open = [root];
  for (const token of tokens) {
    const parent = open.at(-1);
    if (token.hidden) continue;
    if (token.type === "inline") add(parent, token.children);
    else if (token.nesting > 0) open.push(opened(parent, token));
    else if (token.nesting < 0) open.pop();
    else parent.append(leaf(parent, token));
  }
}

function opened(parent, token) {
  if (token.tag === "a") return parent.appendChild(link(token.attrGet("href")));
  if (token.tag === "table") parent = parent.appendChild(make("div", { className: "chat-table" }));
  // The page's title is its only heading of the first level.
  const tag = token.tag.replace(/^h([1-5])$/, (_, level) => `h${Number(level) + 1}`);
  const element = parent.appendChild(make(tag));
  if (tag === "ol") element.start = token.attrGet("start") ?? 1;
  const alignment = token.attrGet("style")?.match(/^text-align:(\w+)$/);
  if (alignment) element.style.textAlign = alignment[1];
  return element;
}

function leaf(parent, token) {
  switch (token.type) {
    case "softbreak":
    case "hardbreak":
    case "hr":
      return make(token.tag);
    case "code_inline":
      return make("code", {}, token.content);
    case "code_block":
    case "fence":
      return codeBlock(token.content);
    case "image": {
      // Its address could carry the conversation to a stranger, so the visitor decides.
      const label = token.content ? `Image: ${token.content}` : "Image";
      return parent.closest("a") ? label : link(token.attrGet("src"), label);
    }
    default:
      return token.content;
  }
}

function link(href, ...children) {
  const leaving = { href, title: href, target: "_blank", rel: "noopener noreferrer" };
  return make("a", href ? leaving : {}, ...children);
}

function codeBlock(text) {
  return make("pre", {}, make("code", {}, text));
}
