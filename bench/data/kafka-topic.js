import avsc from 'avsc';
import { Kafka, logLevel, Partitioners } from 'kafkajs';

const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});

const KEY = record('ClickKey', { id: 'long' });
const VALUE = record('Click', {
  happened: { type: 'long', logicalType: 'timestamp-millis' },
  kind: { type: 'enum', name: 'Kind', symbols: ['VIEW', 'LIKE', 'SHARE'] },
  document: record('Document', {
    title: 'string',
    score: 'double',
    author: record('Author', { urn: 'string', age: 'int', city: ['null', 'string'] }),
  }),
  price: { type: 'bytes', logicalType: 'decimal', precision: 12, scale: 2 },
  tags: { type: 'array', items: 'string' },
  items: { type: 'array', items: record('Item', { sku: 'string', quantity: 'int' }) },
});

const RECORDS_PER_REQUEST = 4000;

function click(id) {
  const price = Buffer.alloc(4);
  price.writeInt32BE((id * 37) % 1_000_000);
  const author = { urn: `urn:member:${id % 50_021}`, age: id % 90, city: id % 3 ? `City ${id % 400}` : null };
  return {
    happened: 1_700_000_000_000 + id * 17,
    kind: ['VIEW', 'LIKE', 'SHARE'][id % 3],
    document: { title: `The title of document number ${id}`, score: id / 7, author },
    price,
    tags: Array.from({ length: id % 4 }, (_, index) => `tag-${(id + index) % 100}`),
    items: Array.from({ length: id % 3 }, (_, index) => ({
      sku: `sku-${(id + index) % 9973}`,
      quantity: index + 1,
    })),
  };
}

async function encoder(registry, subject, schema) {
  const response = await fetch(`${registry}/subjects/${subject}/versions`, {
    method: 'POST',
    headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
    body: JSON.stringify({ schema: JSON.stringify(schema) }),
  });
  const [prefix, type] = [Buffer.alloc(5), avsc.Type.forSchema(schema)];
  prefix.writeInt32BE((await response.json()).id, 1);
  return (value) => Buffer.concat([prefix, type.toBuffer(value)]);
}

/** Makes a topic of nested Avro records with kafkajs and avsc, and gives the function that deletes it. */
export async function fillTopic({ brokers, registry, topic, count }) {
  const client = new Kafka({ brokers: brokers.split(','), logLevel: logLevel.NOTHING });
  const withAdmin = async (work) => {
    const admin = client.admin();
    await admin.connect();
    await work(admin).finally(() => admin.disconnect());
  };
  await withAdmin((admin) =>
    admin.createTopics({ topics: [{ topic, numPartitions: 4 }], waitForLeaders: false }),
  );
  const [key, value] = [
    await encoder(registry, `${topic}-key`, KEY),
    await encoder(registry, `${topic}-value`, VALUE),
  ];
  const producer = client.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  for (let first = 0; first < count; first += RECORDS_PER_REQUEST) {
    const ids = Array.from(
      { length: Math.min(RECORDS_PER_REQUEST, count - first) },
      (_, index) => first + index,
    );
    const messages = ids.map((id) => ({ partition: id % 4, key: key({ id }), value: value(click(id)) }));
    await producer.send({ topic, messages });
  }
  await producer.disconnect();
  return () => withAdmin((admin) => admin.deleteTopics({ topics: [topic] }));
}
