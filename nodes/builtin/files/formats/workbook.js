/* exported readSheet, asShown, writeTable */

const LONGEST_XLS_LABEL = 255;
const DAYS_FROM_1900_TO_1904 = 1462;

/**
 * A `Sheet` of `sheet.py`, or only the sheets' names if the wanted one is missing. In a text format
 * every cell is left as text, and `texts` has the places of those that the markup says are text.
 */
function readSheet(source, wanted, top, asText) {
  const { utils } = require("xlsx");
  const book = readBook(source, { raw: true });
  if (wanted && !book.SheetNames.includes(wanted)) return { names: book.SheetNames };
  const name = wanted || book.SheetNames[0];
  if (!book.Sheets[name]) throw new Error("The workbook has no sheet that can be read");
  const largerSheet = wanted ? null : largerThan(name, book);
  const { "!ref": ref, "!data": cells } = book.Sheets[name];
  if (!ref) return { sheet: { name, largerSheet } };

  const { s: start, e: end } = utils.decode_range(ref);
  const reread = (options) => readBook(source, options).Sheets[name]["!data"];
  if (book.Workbook?.WBProps?.date1904) {
    countFrom1900(cells, reread({ cellDates: true, cellNF: true, cellText: true }));
  }
  const headerAt = top ?? start.r;
  const header = cells[headerAt] ?? [];
  if (source.type === "array" && header.some((cell) => cell?.t === "n")) {
    const formatted = reread({ cellNF: true, cellText: true, sheetRows: headerAt + 1 });
    nameAsShown(header, formatted[headerAt]);
  }
  const headings = {};
  header.forEach((cell, c) => {
    if (cell) headings[c] = String(utils.format_cell(cell));
  });
  const rows = {};
  cells.forEach((row, r) => {
    rows[r] = row.map(storedValue);
  });
  const sheet = { name, rows, area: [start.r, start.c, end.r, end.c], headings, largerSheet };
  if (source.type === "array" || asText) return { sheet };
  return { sheet, texts: placesOfTexts(reread({ raw: false })) };
}

function readBook({ type, content }, options) {
  const skipped = { cellFormula: false, cellHTML: false, cellText: false };
  const data = type === "array" ? Uint8Array.fromBase64(content) : content;
  return require("xlsx").read(data, { type, dense: true, ...skipped, ...options });
}

function storedValue(cell) {
  const { utils } = require("xlsx");
  if (cell?.t === "e") return { error: utils.format_cell({ t: "e", v: cell.v }) || "an error" };
  if (!cell?.z && cell?.t !== "d") return cell?.v;
  // If its format is that of a date, SheetJS makes it one.
  return utils.sheet_to_json({ "!ref": "A1", "!data": [[cell]] }, { header: 1 })[0][0];
}

function placesOfTexts(cells) {
  const places = [];
  cells.forEach((row, r) => row.forEach((cell, c) => {
    if (cell?.t === "s") places.push([r, c]);
  }));
  return places;
}

/** Each number, as its format shows it. */
function asShown(numbers) {
  return numbers.map(([v, z]) => require("xlsx").utils.format_cell({ t: "n", v, z }));
}

/**
 * A workbook from an old Mac counts its days from 1904, and a workflow cannot see that it does.
 * `formatted` is the same sheet, read so that it tells dates from other numbers.
 */
function countFrom1900(cells, formatted) {
  cells.forEach((row, r) => row.forEach((cell, c) => {
    const twin = formatted[r]?.[c];
    if (cell?.t === "n" && twin?.t === "d" && !showsOnlyTime(twin.z ?? "")) {
      cell.v += DAYS_FROM_1900_TO_1904;
    }
  }));
}

/** A heading that is a date or a percentage names its column as the sheet shows it. */
function nameAsShown(header, formatted) {
  header.forEach((cell, c) => {
    const twin = formatted?.[c];
    if (cell?.t === "n" && twin?.w && twin.z !== "General") cell.w = twin.w;
  });
}

/** A time of day and a duration are the same number in both systems. */
function showsOnlyTime(format) {
  const codes = format.replace(/"[^"]*"|\\.|\[(?![hms]+\])[^\]]*\]/gi, "");
  return /[hs]|\[m/i.test(codes) && !/[yd]/i.test(codes);
}

function isFilled(cell) {
  return cell?.v !== undefined && cell.v !== "";
}

function largerThan(name, book) {
  const sizeOf = (each) =>
    (book.Sheets[each]?.["!data"] ?? []).reduce((size, row) => size + row.filter(isFilled).length, 0);
  if (book.SheetNames.length < 2) return null;
  const size = sizeOf(name);
  return book.SheetNames.find((each) => each !== name && sizeOf(each) > size);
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
