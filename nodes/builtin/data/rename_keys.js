/* exported renameKeys */

const renameKeys = (data, patterns) => patterns.reduce(applyPattern, data);

function applyPattern(data, { searchRegex, replaceRegex, options }) {
  const pattern = new RegExp(searchRegex, options.caseInsensitive ? "i" : "");
  return renamed(data, (key) => key.replace(pattern, replaceRegex), options.depth ?? -1);
}

/** An array counts as a level. A negative depth never comes to zero, and so has no limit. */
function renamed(value, rename, depth) {
  if (!require("values/long-numbers").isObject(value)) return value;
  const descend = (inner) => (depth === 0 ? inner : renamed(inner, rename, depth - 1));
  if (Array.isArray(value)) return value.map(descend);

  const kept = [];
  const moved = [];
  for (const [key, inner] of Object.entries(value)) {
    const name = rename(key);
    (name === key ? kept : moved).push([name, descend(inner)]);
  }
  return Object.fromEntries([...kept, ...moved]);
}
