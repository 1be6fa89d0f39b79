/* exported readRows, writeTable */

/** Text whose meaning a number keeps: no leading zero, date, decimal comma or lost digit. */
const NUMBER =
  /^\s*[-+(]?\$?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(,\d{3}){1,4})?(\.\d*)?(e[-+]?\d+)?%?\)?\s*$/i;
const LONGEST_XLS_LABEL = 255;

function readRows(source, selection) {
  const { utils } = require("xlsx");
  const sheet = readSheet(source, selection.sheetName, true);
  if (!sheet["!ref"]) return [];
  if (source.type === "string" && !selection.asText) {
    adoptTypes(sheet, readSheet(source, selection.sheetName, false));
  }
  return utils.sheet_to_json(sheet, {
    range: rangeOf(sheet, selection),
    header: selection.hasHeader ? undefined : 1,
    defval: selection.keepsEmptyCells ? "" : undefined,
  });
}

function readSheet({ type, content }, name, raw) {
  const skipped = { cellFormula: false, cellHTML: false, cellText: false };
  const data = type === "array" ? Uint8Array.fromBase64(content) : content;
  const book = require("xlsx").read(data, { type, raw, dense: true, ...skipped });
  if (name && !book.SheetNames.includes(name)) {
    throw new Error(`The workbook has no sheet "${name}". It has: ${book.SheetNames.join(", ")}`);
  }
  const sheet = book.Sheets[name || book.SheetNames[0]];
  if (!sheet) throw new Error("The workbook has no sheet that can be read");
  return sheet;
}

/** In a text format every cell is text, and SheetJS guesses its type. Only safe guesses hold. */
function adoptTypes(sheet, guessed) {
  sheet["!data"].forEach((row, r) => {
    row.forEach((cell, c) => {
      const guess = guessed["!data"][r]?.[c];
      if (guess?.t === "b" || (guess?.t === "n" && NUMBER.test(cell.v))) {
        row[c] = { ...guess, w: cell.t === "s" ? cell.v : undefined };
      }
    });
  });
}

/** `range` is empty, a number of rows to skip, or in A1 notation. */
function rangeOf(sheet, { range, maxCells }) {
  const { utils } = require("xlsx");
  const isNumber = !Number.isNaN(Number(range));
  if (!isNumber && !/^[A-Z]*\d*(:[A-Z]*\d*)?$/i.test(range)) {
    throw new Error(`The range "${range}" is neither a row number nor like A1:C10`);
  }
  const whole = utils.decode_range(sheet["!ref"]);
  const { s: start, e: end } = isNumber ? whole : utils.decode_range(range.toUpperCase());
  if (isNumber && range) start.r = parseInt(range, 10);
  for (const axis of ["r", "c"]) {
    start[axis] = Math.max(start[axis], 0);
    if (end[axis] < 0) end[axis] = whole.e[axis];
  }

  const cellCount = () => (end.r - start.r + 1) * (end.c - start.c + 1);
  if (cellCount() > maxCells) {
    // Formatting alone can stretch a sheet to its last row or column.
    const rows = sheet["!data"];
    end.r = Math.min(end.r, rows.length - 1);
    end.c = Math.min(end.c, rows.reduce((width, row) => Math.max(width, row?.length ?? 0), 0) - 1);
  }
  if (cellCount() > maxCells) {
    throw new Error(`The sheet has more than ${maxCells.toLocaleString("en")} cells`);
  }
  return { s: start, e: end };
}

/** The file, in base64. */
function writeTable({ columns, records, hasHeader }, bookType, sheetName, compression) {
  const { utils, write } = require("xlsx");
  const cellsOf = (record) => Object.entries(record).map(([name, value]) => [name, cellOf(value, bookType)]);
  const rows = records.map((record) => Object.fromEntries(cellsOf(record)));
  if (hasHeader) rows.unshift(Object.fromEntries(columns.map((name) => [name, cellOf(name, bookType)])));
  const sheet = utils.json_to_sheet(rows, { header: columns, skipHeader: true, dense: true });
  // Without a table of shared strings, XLS cuts long text short.
  const isLong = (cell) => cell?.length > LONGEST_XLS_LABEL;
  const bookSST = bookType === "xls" && rows.some((row) => Object.values(row).some(isLong));
  const written = write(utils.book_new(sheet, sheetName), { type: "array", bookType, bookSST, compression });
  return new Uint8Array(written).toBase64();
}

function cellOf(value, bookType) {
  if (typeof value === "number") return { t: "n", v: value, w: String(value) };
  if (typeof value === "string" && bookType === "rtf") {
    return value
      .replace(/[\\{}]/g, "\\$&")
      .replace(/[\u0080-\uffff]/g, (unit) => `\\u${(unit.charCodeAt(0) << 16) >> 16}?`);
  }
  return value;
}
