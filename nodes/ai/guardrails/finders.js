/* exported find */

// What Guardrails finds without a model. It runs in the sandbox, so no pattern can stall a run.

const STREET = "Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Drive|Dr|Lane|Ln|Place|Pl|Court|Ct|Way";

/** By their shape alone: a number with a wrong check digit is still somebody's typo. */
const PERSONAL_DATA = {
  CREDIT_CARD: /\b(?:\d{4}[ -]?){3}\d{4}\b|\b3[47]\d\d[ -]?\d{6}[ -]?\d{5}\b/g,
  CRYPTO: /\b(?:[13][1-9A-HJ-NP-Za-km-z]{25,34}|bc1[02-9ac-hj-np-z]{25,87}|0x[\da-fA-F]{40})\b/g,
  DATE_TIME: /\b(?:\d{4}-\d\d-\d\d|\d\d?[/.-]\d\d?[/.-](?:19|20)\d\d)\b/g,
  EMAIL_ADDRESS: /\b[\w.%+-]{1,64}@[A-Za-z\d.-]{1,253}\.[A-Za-z]{2,}\b/g,
  IBAN_CODE: /\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,4})\b/g,
  IP_ADDRESS: /\b(?:\d{1,3}\.){3}\d{1,3}\b|\b(?:[\da-f]{1,4}:){7}[\da-f]{1,4}\b/gi,
  LOCATION: new RegExp(String.raw`\b(?:\d{1,5} )?(?:[A-Z][a-z]+ ){1,4}(?:${STREET})\b`, "g"),
  PHONE_NUMBER: /(?:\(\d{3}\)|\b\d{3})[ .-]?\d{3}[ .-]?\d{4,6}\b|\+\d(?:[ .-]?\d){7,14}\b/g,
  MEDICAL_LICENSE: /\b[A-Z]{2}\d{6,7}\b/g,
  US_BANK_NUMBER: /\b\d{8,17}\b/g,
  US_DRIVER_LICENSE: /\b[A-Z]\d{7}\b/g,
  US_ITIN: /\b9\d\d-\d\d-\d{4}\b/g,
  US_PASSPORT: /\b[A-Z]\d{8}\b/g,
  US_SSN: /\b\d{3}-\d\d-\d{4}\b|\b\d{9}\b/g,
  UK_NHS: /\b\d{3} \d{3} \d{4}\b/g,
  UK_NINO: /\b[A-Z]{2}(?: ?\d\d){3} ?[A-D]\b/g,
  ES_NIF: /\b\d{8}-?[A-Z]\b/g,
  ES_NIE: /\b[XYZ]-?\d{7}-?[A-Z]\b/g,
  IT_FISCAL_CODE: /\b[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]\b/g,
  IT_DRIVER_LICENSE: /\b(?:[A-Z]{2}\d{7}|U1[A-Z\d]{7})[A-Z]\b/g,
  IT_VAT_CODE: /\bIT ?\d{11}\b/g,
  IT_PASSPORT: /\b[A-Z]{2}\d{7}\b/g,
  IT_IDENTITY_CARD: /\b[A-Z]{2}(?:\d{5}[A-Z]{2}|\d{7})\b/g,
  PL_PESEL: /\b\d{11}\b/g,
  SG_NRIC_FIN: /\b[STFGM]\d{7}[A-Z]\b/g,
  SG_UEN: /\b(?:\d{8,9}|[RST]\d\d[A-Z]{2}\d{4})[A-Z]\b/g,
  AU_ABN: /\b\d\d(?: \d{3}){3}\b/g,
  AU_ACN: /\b\d{3} \d{3} \d{3}\b/g,
  AU_TFN: /\b\d{3} ?\d{3} ?\d{3}\b/g,
  AU_MEDICARE: /\b[2-6]\d{3} \d{5} \d\b/g,
  IN_PAN: /\b[A-Z]{5}\d{4}[A-Z]\b/g,
  IN_AADHAAR: /\b[2-9]\d{3} \d{4} \d{4}\b/g,
  IN_VEHICLE_REGISTRATION: /\b[A-Z]{2}\d\d[A-Z]{1,3}\d{4}\b/g,
  IN_VOTER: /\b[A-Z]{3}\d{7}\b/g,
  IN_PASSPORT: /\b[A-Z]\d{7}\b/g,
  FI_PERSONAL_IDENTITY_CODE: /\b\d{6}[-+A-FU-Y]\d{3}[\dA-Y]\b/g,
};

const KEY_PREFIX = /^(?:[sp]k[-_]|rk_|gh[opsur]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|ASIA|AIza|SG\.).{8}/;

/** The least length, bits of entropy a character, and kinds of character that make a secret. */
const SECRET_BOUNDS = { strict: [10, 3, 2], balanced: [16, 3.8, 3], permissive: [30, 4, 3] };

const LINK = /\b(?:[a-z][a-z\d+]{1,15}:\/\/|(?:data|javascript|vbscript|mailto):)[^\s<>"]+/gi;
const BARE_HOST = /\b(?:[a-z\d-]{1,63}\.){1,10}[a-z]{2,24}\b(?::\d+)?(?:\/[^\s<>"]*)?/gi;
const BARE_ADDRESS = /\b(?:\d{1,3}\.){3}\d{1,3}\b(?::\d+)?(?:\/[^\s<>"]*)?/g;

const all = (text, pattern) => Array.from(text.matchAll(pattern), ([found]) => found);

function entities(text, patterns) {
  const analyzerResults = patterns.flatMap(([entityType, pattern]) =>
    all(text, pattern)
      .filter(Boolean)
      .map((found) => ({ entityType, text: found })),
  );
  return { info: { analyzerResults }, found: analyzerResults.map((each) => [each.text, each.entityType]) };
}

function entropy(word) {
  const counts = new Map();
  for (const character of word) counts.set(character, (counts.get(character) ?? 0) + 1);
  const shares = [...counts.values()].map((count) => count / word.length);
  return -shares.reduce((sum, share) => sum + share * Math.log2(share), 0);
}

function isSecret(word, [length, bits, kinds]) {
  if (word.split(/["'=:(]/).some((part) => KEY_PREFIX.test(part))) return true;
  if (word.length < length || /^\W*https?:\/\/|@/.test(word)) return false;
  const mixed = [/[a-z]/, /[A-Z]/, /\d/, /[^\w.,]/].filter((kind) => kind.test(word)).length;
  return /\d/.test(word) && mixed >= kinds && entropy(word) >= bits;
}

const FINDERS = {
  personalData(text, { type, entities: chosen }) {
    const kinds = type === "selected" ? chosen : Object.keys(PERSONAL_DATA);
    const unknown = kinds.find((kind) => !Object.hasOwn(PERSONAL_DATA, kind));
    if (unknown) throw new Error(`${unknown} is no known kind of personal data`);
    return entities(
      text,
      kinds.map((kind) => [kind, PERSONAL_DATA[kind]]),
    );
  },

  customRegex(text, expressions) {
    const patterns = expressions.map(({ name, value }) => {
      const [, source = value, flags = ""] = /^\/(.*)\/([gimsuy]*)$/.exec(value) ?? [];
      return [name, new RegExp(source, flags.includes("g") ? flags : `${flags}g`)];
    });
    return entities(text, patterns);
  },

  secretKeys(text, { permissiveness }) {
    const detectedSecrets = text.split(/\s+/).filter((word) => isSecret(word, SECRET_BOUNDS[permissiveness]));
    return { info: { detectedSecrets }, found: detectedSecrets.map((each) => [each, "SECRET"]) };
  },

  /** Only finds them: they are judged by the parser that requests go through. */
  urls(text) {
    const rest = text.replace(LINK, " ");
    const links = [...all(text, LINK), ...all(rest, BARE_HOST), ...all(rest, BARE_ADDRESS)];
    const detected = [...new Set(links.map((link) => link.replace(/[.,;:!?)\]']+$/, "")))];
    return { info: { detected }, found: [] };
  },

  keywords(text, words) {
    const letter = String.raw`[\p{L}\p{N}_]`;
    const matchedKeywords = words.flatMap((word) => {
      const literal = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
      return new RegExp(`(?<!${letter})${literal}(?!${letter})`, "iu").exec(text)?.[0] ?? [];
    });
    return { info: { matchedKeywords }, found: matchedKeywords.map((each) => [each, "KEYWORD"]) };
  },
};

/** For each finder that is named, its `info`, and what it found with a label for each. */
function find(text, wanted) {
  return wanted.map(([name, settings]) => ({ name, ...FINDERS[name](text, settings) }));
}
