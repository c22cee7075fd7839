// Prints every decision through a durable consumer, so that a restart misses none.
// Usage: node subscribe.js CREDENTIAL_FILE CONSUMER_NAME
import { readFileSync } from "node:fs";
import { AckPolicy, jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect, nanos } from "@nats-io/transport-node";

const [file, name] = process.argv.slice(2);
if (!name) {
  console.error("usage: node subscribe.js CREDENTIAL_FILE CONSUMER_NAME");
  process.exit(2);
}
const { url, user, password, ca } = JSON.parse(readFileSync(file, "utf8"));

const connection = await connect({
  servers: url.split(","),
  user,
  pass: password,
  // The credential says whether to use TLS, whatever the server offers.
  tls: ca || url.startsWith("tls:") ? { ca } : null,
  inboxPrefix: `tideline.inbox.${user}`,
  maxReconnectAttempts: -1,
});

// Adding it again with the same settings changes nothing, and keeps its place.
const manager = await jetstreamManager(connection);
await manager.consumers.add("TIDELINE", {
  durable_name: name,
  filter_subject: "tideline.log.*.decision",
  ack_policy: AckPolicy.Explicit,
  ack_wait: nanos(5000),
  max_ack_pending: 1, // one at a time keeps the order when one is sent again
});

const consumer = await jetstream(connection).consumers.get("TIDELINE", name);
let last = 0;
for await (const message of await consumer.consume()) {
  if (message.seq > last) {
    const event = message.json();
    console.log(`${message.seq} ${event.subject} ${event.type} size ${event.data.targetSize}: ${JSON.stringify(event.data.reason)}`);
    last = message.seq;
  }
  message.ack(); // only after the work is done
}
