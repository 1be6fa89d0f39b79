// Version 2 of the Kafka node sends through kafkajs, since its own driver needs an install script.
"use strict";

const { installed, nodeModule } = require("./n8n");

function clientOptions({ kafkaJS, ...properties }) {
  const tls = {
    ca: properties["ssl.ca.pem"],
    cert: properties["ssl.certificate.pem"],
    key: properties["ssl.key.pem"],
    rejectUnauthorized: properties["enable.ssl.certificate.verification"] !== false,
  };
  return { ...kafkaJS, ssl: kafkaJS.ssl && tls, logLevel: installed("kafkajs").logLevel.NOTHING };
}

/** The node expects a record for each message. kafkajs gives one for each partition, or none. */
function recordsOf(topicMessages, partitions, answers) {
  const offsets = new Map(
    answers.map((each) => [`${each.partition} ${each.topicName}`, BigInt(each.baseOffset)]),
  );
  return topicMessages.flatMap(({ topic, messages }) =>
    messages.map((message) => {
      const partition = partitions.get(message);
      const offset = offsets.get(`${partition} ${topic}`);
      if (offset !== undefined) offsets.set(`${partition} ${topic}`, offset + 1n);
      const place = { topicName: topic, partition, errorCode: 0, baseOffset: offset?.toString() };
      return { ...place, logAppendTime: "-1", logStartOffset: "0" };
    }),
  );
}

function producerOf(config, { acks, timeout, compression = "none", allowAutoTopicCreation }) {
  const { CompressionTypes, Kafka, Partitioners } = installed("kafkajs");
  // Both drivers place a key by murmur2, as Java's does.
  const choose = Partitioners.DefaultPartitioner();
  const partitions = new Map();
  const createPartitioner = () => (asked) => {
    if (!partitions.has(asked.message)) partitions.set(asked.message, choose(asked));
    return partitions.get(asked.message);
  };
  const client = new Kafka({ ...clientOptions(config), requestTimeout: timeout });
  const producer = client.producer({ allowAutoTopicCreation, createPartitioner });
  // kafkajs has no other codec. Every consumer reads this one, and gets the same messages.
  const codec = compression === "none" ? CompressionTypes.None : CompressionTypes.GZIP;
  return {
    connect: () => producer.connect(),
    disconnect: () => producer.disconnect(),
    async sendBatch({ topicMessages }) {
      const sent = producer.sendBatch({ topicMessages, acks, timeout, compression: codec });
      return recordsOf(topicMessages, partitions, await sent);
    },
  };
}

async function createKafkaClient(credentials) {
  const config = nodeModule("Kafka/v2/transport/config").toKafkaJSConfig(credentials);
  return { producer: ({ kafkaJS }) => producerOf(config, kafkaJS) };
}

function standInForKafkaDriver() {
  nodeModule("Kafka/v2/transport/client").createKafkaClient = createKafkaClient;
}

module.exports = { standInForKafkaDriver };
