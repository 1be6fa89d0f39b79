"use strict";

const URL = require("web-url");

// The library's own entry for URLSearchParams would be a second class, unlike a URL's.
module.exports = { URL, URLSearchParams: new URL("about:blank").searchParams.constructor };
