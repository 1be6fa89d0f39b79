/* exported readPdf */

const WRONG_PASSWORD = 2;

async function readPdf(base64, password, maxPages) {
  require("pdfjs-worker"); // Once it is loaded, PDF.js works in this thread.
  const { getDocument, version } = require("pdfjs");
  const data = Uint8Array.fromBase64(base64);
  const task = getDocument({ data, password, isEvalSupported: false, useWorkerFetch: false });
  try {
    const pdf = await task.promise;
    const { info, metadata } = await pdf.getMetadata().catch(() => ({ info: null }));
    const pages = [];
    while (pages.length < Math.min(pdf.numPages, maxPages ?? Infinity)) {
      const page = await pdf.getPage(pages.length + 1);
      pages.push(textOf((await page.getTextContent()).items));
    }
    return {
      numpages: pdf.numPages,
      numrender: pdf.numPages,
      info,
      metadata: metadata ? Object.fromEntries(metadata) : undefined,
      text: pages,
      version,
    };
  } catch (error) {
    throw new Error(complaint(error), { cause: error });
  } finally {
    await task.destroy();
  }
}

/** A new line begins wherever the baseline moves. */
function textOf(pieces) {
  const baseline = (piece) => piece?.transform[5];
  const startsLine = (piece, before) => baseline(before) && baseline(before) !== baseline(piece);
  return pieces.map((piece, at) => (startsLine(piece, pieces[at - 1]) ? "\n" : "") + piece.str).join("");
}

function complaint({ name, code, message }) {
  if (name !== "PasswordException") return `The file cannot be read as a PDF: ${message}`;
  return code === WRONG_PASSWORD ? "The PDF's password is wrong" : "The PDF needs a password";
}
