"use strict";
// Finds email addresses, domains and URLs in text.

const { raw } = String;

const HOST = raw`(?:[\w-]+\.)+(?:[a-z]{2,}|xn--[a-z\d]+)|localhost|\d{1,3}(?:\.\d{1,3}){3}`;
const SCHEME = "(?:https?|ftp)://";
const AFTER_HOST = raw`(?::\d+)?(?:[/?#]\S*)?`;

const MAILBOX_CHARACTER = raw`[^\s"(),.:;<>@[\\\]]`;
// Never starting in the middle of a name keeps the search linear.
const MAILBOX = raw`(?<!${MAILBOX_CHARACTER}\.?)${MAILBOX_CHARACTER}+(?:\.${MAILBOX_CHARACTER}+)*`;
const MAIL_HOST = raw`\[\d{1,3}(?:\.\d{1,3}){3}\]|(?:[a-z\d-]+\.)+[a-z]{2,}`;

const pattern = (source) => new RegExp(source, "i");

const EMAIL = pattern(`(?:${MAILBOX}|".+")@(${MAIL_HOST})`);
const DOMAIN = pattern(`^(?:${HOST})${AFTER_HOST}$`);
const DOMAIN_IN_URL = pattern(`^(?:${SCHEME})?(?:mailto:)?(?://)?(${HOST})${AFTER_HOST}$`);
const URL_IN_TEXT = pattern(raw`${SCHEME}(?:${HOST})\S*`);
const PATH_IN_URL = /^[a-z][a-z\d+.-]*:\/\/(?=[^])[^/?#]*([^?#]*)/i;

const isEmail = (text) => !text.includes(" ") && EMAIL.test(text);
const extractUrl = (text) => URL_IN_TEXT.exec(text)?.[0];

function extractUrlPath(text) {
  const path = PATH_IN_URL.exec(text)?.[1];
  return path === "" ? "/" : path;
}

module.exports = {
  isEmail,
  isDomain: (text) => DOMAIN.test(text),
  isUrl: (text) => extractUrl(text) === text,
  extractEmail: (text) => EMAIL.exec(text)?.[0],
  extractDomain: (text) => (isEmail(text) ? EMAIL : DOMAIN_IN_URL).exec(text)?.[1],
  extractUrl,
  extractUrlPath,
};
