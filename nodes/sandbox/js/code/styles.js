// How each kind of node calls its code: the globals it sets, and what it makes of the result.
"use strict";

const { isObject } = require("../values/long-numbers");
const { closeFile, mapFiles } = require("../variables/files");

/** Files go back by name, so that those the code did not read are never copied. */
function withClosedFiles(item) {
  if (!isObject(item?.binary) || Array.isArray(item.binary)) return item;
  return { ...item, binary: mapFiles(item.binary, closeFile) };
}

/** One object without `json` is an item's JSON, whatever its keys. */
function asItems(result) {
  if (Array.isArray(result)) return result.map(withClosedFiles);
  return result?.json ? withClosedFiles(result) : result;
}

function olderGlobals(session) {
  return {
    getWorkflowStaticData: (kind) => session.staticData(kind),
    getNodeParameter: (name, _index, fallback) => session.variables.$parameter[name] ?? fallback,
  };
}

module.exports = {
  allItems: {
    globals: ({ data }) => ({ items: data.input.all() }),
    result: asItems,
  },

  eachItem: {
    eachItem: true,
    globals: ({ variables }) => ({ item: variables.$thisItem }),
    result(result) {
      if (!result) return null;
      if (!isObject(result)) return { json: result };
      const json = "json" in result ? result.json : "binary" in result ? {} : result;
      return withClosedFiles({ json, binary: result.binary || undefined });
    },
  },

  function: {
    globals: (session) => ({
      ...olderGlobals(session),
      items: session.data.input.all().map((item, index) => Object.assign(item, { index })),
      getBinaryDataAsync: async (item) => item.binary,
      setBinaryDataAsync: async (item, files) => void (item.binary = files),
    }),
    result: asItems,
  },

  functionItem: {
    eachItem: true,
    globals(session) {
      const item = session.variables.$thisItem;
      return {
        ...olderGlobals(session),
        item: item.json,
        getBinaryData: () => item.binary,
        getBinaryDataAsync: async () => item.binary,
        setBinaryData: async (files) => void (item.binary = files),
        setBinaryDataAsync: async (files) => void (item.binary = files),
      };
    },
    result: (json, { variables }) => withClosedFiles({ json, binary: variables.$thisItem.binary }),
  },

  value: {
    globals: ({ data }) => data.extra,
    result: (result) => result,
  },
};
