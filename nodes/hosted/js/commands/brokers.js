// The nodes that publish messages.
"use strict";

const { installed, nodeModule } = require("../n8n");
const { givenRows, writing } = require("./recorder");

function mqtt(recorder) {
  recorder.record(installed("mqtt").MqttClient.prototype, "publishAsync", ([topic]) => ({
    target: topic,
    item: recorder.nextItem(),
    nature: "acts",
    isCertain: (error) => Number.isInteger(error.code),
  }));
}

function rabbitmq(recorder) {
  const { Channel } = installed("amqplib/lib/channel_model");
  // `sendToQueue` publishes too.
  recorder.record(Channel.prototype, "publish", function ([exchange, key], publish) {
    const send = async (sent) => {
      const hasRoom = publish(...sent);
      // The message is only in a buffer so far. The broker answers this once it has read that.
      await this.prefetch(0);
      return hasRoom;
    };
    return {
      target: [exchange, key],
      item: recorder.nextItem(),
      nature: "acts",
      send,
      isCertain: (error) => Number.isInteger(error.code) || error.name === "IllegalOperationError",
      standIn: () => true,
    };
  });
}

/** Settles once the broker has taken the message that `send` sends. */
function delivered(sender, send, sending) {
  const { container } = sender.connection;
  const { promise, resolve, reject } = Promise.withResolvers();
  const refuse = ({ delivery }) => {
    sending.result = "failed";
    const reason = delivery?.remote_state?.error ?? sender.error;
    reject(new Error(reason?.description ?? "The broker did not take the message"));
  };
  const lose = ({ error }) => reject(error ?? new Error("Disconnected"));
  const listeners = [
    [sender, "accepted", () => resolve()],
    ...["rejected", "released", "sender_error"].map((event) => [sender, event, refuse]),
    [container, "disconnected", lose],
  ];
  for (const [emitter, event, listener] of listeners) emitter.on(event, listener);
  if (send().settled) resolve(); // the broker has said that it acknowledges nothing
  return promise.finally(() => {
    for (const [emitter, event, listener] of listeners) emitter.off(event, listener);
  });
}

/** The node waits for none of its messages, so they are sent in turn after it has returned. */
async function amqp(recorder, run) {
  const { Sender } = installed("rhea/lib/link");
  const messages = [];
  recorder.patch(Sender.prototype, "send", function (send, message) {
    return { id: messages.push({ sender: this, send, message }) - 1 };
  });
  for (const { prototype } of [Sender, installed("rhea/lib/connection")]) {
    recorder.patch(prototype, "close", (close) =>
      messages.length ? recorder.atEnd(close) : close(),
    );
  }
  const outputs = await run();
  for (const [item, { sender, send, message }] of messages.entries()) {
    await recorder.make({
      method: "send",
      args: [message],
      item,
      nature: "acts",
      send: ([sent], sending) => delivered(sender, () => send(sent), sending),
    });
  }
  return outputs;
}

/** Each partition takes or refuses its share of a batch by itself. */
function recordBatches(recorder, producer) {
  let [mayHaveWritten, isLost] = [false, false];
  recorder.patch(installed("kafkajs/src/broker").prototype, "produce", async (produce, request) => {
    try {
      const answer = await produce(request);
      mayHaveWritten = true;
      return answer;
    } catch (error) {
      isLost ||= error.name !== "KafkaJSProtocolError";
      mayHaveWritten ||= request.topicData.flatMap((topic) => topic.partitions).length > 1;
      throw error;
    }
  });
  recorder.record(producer, "sendBatch", ([{ topicMessages }], sendBatch) => ({
    item: 0,
    nature: writing(topicMessages.length),
    send: ([sent], sending) =>
      sendBatch(sent).catch((error) => {
        const refusal = mayHaveWritten ? "failed midway" : "failed";
        sending.result = isLost ? "in doubt" : refusal;
        throw error;
      }),
    standIn: givenRows,
  }));
  return producer;
}

function kafka(recorder) {
  if (recorder.job.node.typeVersion < 2) {
    recorder.patch(installed("kafkajs").Kafka.prototype, "producer", (make, ...given) =>
      recordBatches(recorder, make(...given)),
    );
  } else {
    const producers = nodeModule("Kafka/v2/transport/producer");
    recorder.patch(producers, "createKafkaProducer", async (make, ...given) =>
      recordBatches(recorder, await make(...given)),
    );
  }
}

module.exports = { amqp, kafka, mqtt, rabbitmq };
