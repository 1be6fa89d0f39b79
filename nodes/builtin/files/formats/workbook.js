/* exported readRows, writeTable */

/** Text whose meaning a number keeps: no leading zero, date, decimal comma or lost digit. */
const NUMBER =
  /^\s*[-+(]?\$?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(,\d{3}){1,4})?(\.\d*)?(e[-+]?\d+)?%?\)?\s*$/i;
const LONGEST_NUMBER = 100;
/** With its decimal sign, unless it is also `PERHAPS_THOUSANDS`. */
const DECIMAL = /^\s*-?(?:\d+|\d{1,3}(?:(?:[.\s]\d{3})+(?=,)|(?:,\d{3})+(?=\.)))([.,])\d+\s*$/;
const PERHAPS_THOUSANDS = /^\s*-?[1-9]\d{0,2}[.,]\d{3}\s*$/;
const LONG_DIGITS = /^\ufdd0?-?\d{16,}$/;
const LONGEST_XLS_LABEL = 255;
const DAYS_FROM_1900_TO_1904 = 1462;
/** So many rows are searched for a better header than the first. */
const TITLE_ROWS = 20;

function readRows(source, selection) {
  const { utils } = require("xlsx");
  const book = readBook(source, { raw: true });
  const name = chosenSheet(book, selection.sheetName);
  const sheet = book.Sheets[name];
  const warnings = selection.sheetName ? [] : largerSheetWarnings(book, name);
  if (!sheet["!ref"]) return { rows: [], names: [], warnings };
  const range = rangeOf(sheet, selection);
  const cells = sheet["!data"];
  const reread = (options) => readBook(source, options).Sheets[name]["!data"];
  if (source.type !== "array" && !selection.asText) {
    adoptTypes(cells, source.delimiter, source.type === "string" ? reread({ raw: false }) : null);
  }
  if (book.Workbook?.WBProps?.date1904) {
    countFrom1900(cells, reread({ cellDates: true, cellNF: true, cellText: true }));
  }
  const header = (cells[range.s.r] ?? []).slice(range.s.c, range.e.c + 1);
  if (source.type === "array" && selection.hasHeader && header.some((cell) => cell?.t === "n")) {
    const formatted = reread({ cellNF: true, cellText: true, sheetRows: range.s.r + 1 });
    nameAsShown(cells[range.s.r], formatted[range.s.r]);
  }
  const rows = utils.sheet_to_json(sheet, {
    range,
    header: selection.hasHeader ? undefined : 1,
    defval: selection.keepsEmptyCells ? "" : undefined,
  });
  const names = header.filter(isFilled).map((cell) => cell.w ?? String(cell.v));
  return { rows, names, warnings: [...warnings, ...cellWarnings(cells, range, selection)] };
}

function readBook({ type, content }, options) {
  const { read, utils } = require("xlsx");
  if (type === "rows") {
    const rows = content.map((row) => row.map((text) => text || undefined));
    const sheet = utils.aoa_to_sheet(rows, { dense: true });
    // Empty cells and lines count, as they do when a spreadsheet opens the text.
    const width = content.reduce((widest, row) => Math.max(widest, row.length), 0);
    if (width) sheet["!ref"] = utils.encode_range({ r: 0, c: 0 }, { r: rows.length - 1, c: width - 1 });
    return utils.book_new(sheet, "Sheet1");
  }
  const skipped = { cellFormula: false, cellHTML: false, cellText: false };
  const data = type === "array" ? Uint8Array.fromBase64(content) : content;
  return read(data, { type, dense: true, ...skipped, ...options });
}

function chosenSheet(book, wanted) {
  if (wanted && !book.SheetNames.includes(wanted)) {
    throw new Error(`The workbook has no sheet "${wanted}". It has: ${book.SheetNames.join(", ")}`);
  }
  const name = wanted || book.SheetNames[0];
  if (!book.Sheets[name]) throw new Error("The workbook has no sheet that can be read");
  return name;
}

/**
 * In a text format every cell is text. It becomes a number or a boolean where nothing is lost.
 * Markup may say that a cell is text, which shows in SheetJS's own reading, `guessed`.
 */
function adoptTypes(cells, delimiter, guessed) {
  const eachText = (visit) => cells.forEach((row, r) => row.forEach((cell, c) => {
    if (cell?.t === "s" && cell.v.length <= LONGEST_NUMBER) visit(cell.v, r, c);
  }));
  // Where the comma may be the decimal sign, 1.200 is a number only if its column shows which.
  let mayHaveCommas = delimiter === ";";
  const withPoints = new Set();
  eachText((text, _, c) => {
    const sign = PERHAPS_THOUSANDS.test(text) ? undefined : DECIMAL.exec(text)?.[1];
    if (sign === ".") withPoints.add(c);
    if (sign === ",") mayHaveCommas = true;
  });
  eachText((text, r, c) => {
    if (guessed && guessed[r]?.[c]?.t === "s") return;
    if (mayHaveCommas && !withPoints.has(c) && PERHAPS_THOUSANDS.test(text)) return;
    const v = typedValue(text);
    if (v !== undefined) cells[r][c] = { t: typeof v === "number" ? "n" : "b", v, w: text };
  });
}

function typedValue(text) {
  if (text === "TRUE" || text === "FALSE") return text === "TRUE";
  const trimmed = text.trim();
  if (!NUMBER.test(trimmed) || !/\d/.test(trimmed)) return undefined;
  const digits = trimmed.replace(/[$,%]/g, "").replace(/^\((.*)\)$/, "-$1");
  const number = Number(digits) / (trimmed.includes("%") ? 100 : 1);
  return Number.isFinite(number) ? number : undefined;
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

function largerSheetWarnings(book, name) {
  const sizeOf = (each) =>
    (book.Sheets[each]?.["!data"] ?? []).reduce((size, row) => size + row.filter(isFilled).length, 0);
  if (book.SheetNames.length < 2) return [];
  const size = sizeOf(name);
  const larger = book.SheetNames.find((each) => each !== name && sizeOf(each) > size);
  if (larger === undefined) return [];
  const [first, other] = [name, larger].map((each) => JSON.stringify(each));
  return [`The first sheet, ${first}, was read, but ${other} holds more. Set the option Sheet Name.`];
}

/** What in the range may not have become the items that its author meant. */
function cellWarnings(cells, { s: start, e: end }, { hasHeader, asText }) {
  const { utils } = require("xlsx");
  const errors = [];
  const firstNumbers = [];
  const firstTexts = [];
  let unnamed;
  for (let r = start.r; r <= Math.min(end.r, cells.length - 1); r++) {
    const row = cells[r] ?? [];
    for (let c = start.c; c <= Math.min(end.c, row.length - 1); c++) {
      const cell = row[c];
      if (cell?.t === "e") errors.push({ r, c });
      if (!hasHeader || r === start.r || !isFilled(cell)) continue;
      if (!isFilled(cells[start.r]?.[c])) unnamed ??= c;
      if (cell.t === "n") firstNumbers[c] ??= r;
      if (cell.t === "s" && firstTexts[c] === undefined && !LONG_DIGITS.test(cell.v)) firstTexts[c] = r;
    }
  }

  const warnings = [];
  const isNumberAsText = (text) =>
    !asText && text.length <= LONGEST_NUMBER && (DECIMAL.test(text) || typeof typedValue(text) === "number");
  const odd = firstTexts.findIndex(
    (r, c) => r !== undefined && (firstNumbers[c] !== undefined || isNumberAsText(cells[r][c].v)),
  );
  if (unnamed !== undefined) {
    const widths = Array.from({ length: TITLE_ROWS }, (_, n) => cells[start.r + n]?.filter(isFilled).length ?? 0);
    const header = start.r + widths.indexOf(Math.max(...widths));
    const fix = header === start.r ? "" : ` If the header is row ${header + 1}, set the option Range to ${header}.`;
    warnings.push(`Column ${utils.encode_col(unnamed)} has no name in row ${start.r + 1}, which was read as the header.${fix}`);
  } else if (odd >= 0) {
    const r = firstTexts[odd];
    const text = require("../values/excerpt").excerpt(cells[r][odd].v);
    const why = firstNumbers[odd] === undefined ? "it looks like a number" : "others in its column are numbers";
    warnings.push(`Cell ${utils.encode_cell({ r, c: odd })} is the text ${text}, though ${why}.`);
  }
  if (errors.length) {
    const [{ r, c }] = errors;
    const shown = utils.format_cell({ t: "e", v: cells[r][c].v }) || "an error";
    const more = errors.length > 1 ? ` The range has ${errors.length.toLocaleString("en")} such cells.` : "";
    warnings.push(`Cell ${utils.encode_cell({ r, c })} holds ${shown}, and counts as empty.${more}`);
  }
  return warnings;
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
