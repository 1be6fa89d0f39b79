// A picture for each family of node types, as a path on a grid of 24 by 24.

const GLYPHS = [
  [/schedule|cron|interval|^wait$|^sleep$|datetime/i, "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M12 7v5l3.5 2"],
  [/trigger|^webhook$|^start$/i, "M13 2 5 14h6l-1 8 9-12h-6z"],
  [/^(if|switch|condition)$/i, "M2 12h7l5-6h7M9 12l5 6h7M18 3l3 3-3 3M18 15l3 3-3 3"],
  [/^(merge|compareDatasets)$/i, "M2 6h5l5 6h9M2 18h5l5-6M18 9l3 3-3 3"],
  [/splitInBatches|forEach|sideBySide/i, "M4 11a8 8 0 0 1 14-4l2 2M20 4v5h-5M20 13a8 8 0 0 1-14 4l-2-2M4 20v-5h5"],
  [/filter|removeDuplicates|limit/i, "M3 5h18l-7 8v6l-4 2v-8z"],
  [/http|graphql/i, "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0h18M12 3c-5 5-5 13 0 18c5-5 5-13 0-18"],
  [/code|function|command|^body$/i, "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14"],
  [/^(set|renameKeys)$/i, "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4"],
  [/workflow|^child$/i, "M3 3h8v8H3zM13 13h8v8h-8zM7 11v6h6"],
  [/error/i, "M12 3 2 20h20zM12 10v4M12 17v.1"],
  [/respond|^form$/i, "M9 5 3 11l6 6M3 11h11a7 7 0 0 1 7 7v1"],
  [/file|pdf|csv|xml|html|markdown/i, "M6 3h8l5 5v13H6zM14 3v5h5M9 13h7M9 17h7"],
  [/mail|^signal$/i, "M3 5h18v14H3zM3 6l9 7 9-7"],
  [/sql|postgres|mongo|redis|store|memory/i, "M4 6c0-4 16-4 16 0s-16 4-16 0v12c0 4 16 4 16 0V6"],
  [/agent|^lm|chain|openAi/i, "M11 4l2 6 6 2-6 2-2 6-2-6-6-2 6-2zM19 2v4M17 4h4"],
  [/sort|aggregate|summarize|split|lists/i, "M4 6h16M4 12h11M4 18h6"],
  [/noOp/i, "M4 12h16M14 6l6 6-6 6"],
];
const OTHER = "M12 2l9 5v10l-9 5-9-5V7zM3 7l9 5 9-5M12 12v10";

export function glyphOf(type) {
  const name = type.slice(type.lastIndexOf(".") + 1);
  return GLYPHS.find(([family]) => family.test(name))?.[1] ?? OTHER;
}
