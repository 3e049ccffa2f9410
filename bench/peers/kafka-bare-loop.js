// The peer: kafkajs and avsc decode every record, and do nothing else with it. Prints a count and a sum.
import { randomUUID } from 'node:crypto';
import avsc from 'avsc';
import { Kafka, logLevel } from 'kafkajs';

const [brokers, registry, topic, expected] = process.argv.slice(2);

async function typeOf(subject) {
  const response = await fetch(`${registry}/subjects/${subject}/versions/latest`);
  return avsc.Type.forSchema(JSON.parse((await response.json()).schema));
}

const [keyType, valueType] = await Promise.all([typeOf(`${topic}-key`), typeOf(`${topic}-value`)]);
const consumer = new Kafka({ brokers: brokers.split(','), logLevel: logLevel.NOTHING }).consumer({
  groupId: randomUUID(),
  // Or the last fetch would hold the disconnection up for five seconds.
  maxWaitTimeInMs: 10,
});
await consumer.connect();
await consumer.subscribe({ topic, fromBeginning: true });

let [count, sum] = [0, 0];
await new Promise((resolve, reject) => {
  const eachBatch = async ({ batch }) => {
    for (const { key, value } of batch.messages) {
      sum += keyType.decode(key, 5).value.id + valueType.decode(value, 5).value.document.author.age;
    }
    count += batch.messages.length;
    if (count >= Number(expected)) resolve();
  };
  consumer.run({ autoCommit: false, eachBatch }).catch(reject);
});
await consumer.disconnect();
console.log(`${count},${sum}`);
