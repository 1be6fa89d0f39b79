// The MongoDB node. Its documents are recorded as Extended JSON, which keeps ids and dates.
"use strict";

const { installed } = require("../n8n");
const { writing } = require("./recorder");

const BY_ITEM = {
  createSearchIndex: "acts",
  deleteMany: "repeatable",
  dropSearchIndex: "acts",
  findOneAndReplace: "repeatable",
  findOneAndUpdate: "repeatable",
  updateOne: "repeatable",
  updateSearchIndex: "repeatable",
};

/** The server says these as it steps down or stops, perhaps after it has written. */
const GOING_DOWN = [50, 64, 91, 189, 262, 11600, 11602];

function isCertain(error) {
  const { MongoAPIError, MongoServerError, MongoServerSelectionError, BSON } = installed("mongodb");
  if (error instanceof MongoServerError) {
    // An insert wraps any error in one of these, also that of a lost connection.
    return Number.isInteger(error.code) && !GOING_DOWN.includes(error.code);
  }
  return [MongoAPIError, MongoServerSelectionError, BSON.BSONError].some((k) => error instanceof k);
}

const toJson = (value) => installed("mongodb").BSON.EJSON.serialize(value);
const fromJson = (value) => installed("mongodb").BSON.EJSON.deserialize(value);

/** Extended JSON would take a filter's `$regex` for a value, so what the node built is sent. */
const factsOf = (collection, args, send) => ({
  target: collection.collectionName,
  args: toJson(args),
  send,
  isCertain,
});

/**
 * MongoDB keeps the documents before the one that it refuses. They count as a command that has
 * succeeded, and the rest as the next one, so that a retry does not insert them twice.
 */
async function insertMany(recorder, collection, insert, documents) {
  let ids = [];
  do {
    const rest = documents.slice(ids.length);
    const send = async () => {
      const { insertedCount } = await insert(rest).catch((error) => {
        if (isCertain(error) && error.insertedCount > 0) return error;
        throw error;
      });
      return toJson(rest.slice(0, insertedCount).map((document) => document._id));
    };
    const inserted = await recorder.make({
      ...factsOf(collection, rest, send),
      method: "insertMany",
      item: 0,
      nature: writing(rest.length),
      standIn: () => toJson(rest.map((document) => document._id ?? null)),
    });
    ids = ids.concat(fromJson(inserted));
  } while (ids.length < documents.length);
  // As the driver does. A document's own id is kept, since the record of a long one is rounded.
  ids.forEach((id, at) => (documents[at]._id ??= id));
  return { insertedIds: { ...documents.map((document) => document._id) } };
}

function mongoDb(recorder) {
  const { Collection, MongoBulkWriteError } = installed("mongodb");
  const { operation, job } = recorder;
  // Early versions read the parameters of these operations just once.
  const countsItems = job.node.typeVersion < 1.3 && /update|replace/i.test(operation);

  for (const [method, nature] of Object.entries(BY_ITEM)) {
    recorder.record(Collection.prototype, method, function (args, original) {
      const send = async () => ({ deletedCount: (await original(...args))?.deletedCount });
      const item = countsItems ? recorder.nextItem() : undefined;
      return { ...factsOf(this, args, send), nature, item, standIn: (data) => data ?? {} };
    });
  }
  recorder.patch(Collection.prototype, "bulkWrite", function (write, ...args) {
    const facts = factsOf(this, args, async () => void (await write(...args)));
    const made = recorder.make({ ...facts, method: "bulkWrite", nature: "repeatable", item: 0 });
    return made.catch((error) => {
      // The node knows by its class that it names the failed items, which one from the log lacks.
      throw error.writeErrors ? Object.setPrototypeOf(error, MongoBulkWriteError.prototype) : error;
    });
  });
  recorder.patch(Collection.prototype, "insertMany", function (insert, documents) {
    return insertMany(recorder, this, insert, documents);
  });
  recorder.patch(Collection.prototype, "aggregate", function (aggregate, stages) {
    const cursor = aggregate(stages);
    const writes = [stages].flat().some((stage) => stage?.$out || stage?.$merge);
    const facts = factsOf(this, [stages], () => cursor.toArray());
    const command = { ...facts, method: "aggregate", nature: "acts", standIn: () => [] };
    return writes ? { toArray: () => recorder.make(command) } : cursor;
  });
}

module.exports = { mongoDb };
