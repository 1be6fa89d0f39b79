/* exported parseXml */

const RESERVED_NAMES = new Set(["__proto__", "constructor", "prototype"]);

/** The parser reads no DTD, so it neither fetches nor expands a declared entity. */
function parseXml(text, options, maxNesting) {
  const { Parser } = require("xml2js");
  const rename = (name) => (RESERVED_NAMES.has(name) ? `sanitized_${name}` : name);
  const parser = new Parser({
    ...options,
    tagNameProcessors: [rename],
    attrNameProcessors: [rename],
  });

  const { saxParser } = parser;
  const { onopentag } = saxParser;
  saxParser.onopentag = (tag) => {
    if (saxParser.tags.length > maxNesting) {
      throw new Error(`its elements are nested more than ${maxNesting} deep`);
    }
    onopentag(tag);
  };

  let outcome;
  try {
    parser.parseString(text, (error, document) => {
      outcome ??= { error, document };
      // Left alone, the parser goes on to the end after an error or the root element.
      throw outcome;
    });
  } catch (error) {
    outcome ??= { error };
  }
  if (!outcome || outcome.document === null) throw new Error("The XML has no root element");
  if (outcome.error) {
    throw new Error(`The XML cannot be read: ${outcome.error.message.replaceAll("\n", ", ")}`);
  }
  return outcome.document;
}
