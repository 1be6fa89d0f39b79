/* exported guessEncoding */

function guessEncoding(base64) {
  return require("chardet").detect(Uint8Array.fromBase64(base64));
}
