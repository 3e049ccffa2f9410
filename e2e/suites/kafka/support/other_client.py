"""Confluent's Python client, as the other party in the tests. One JSON request a line, and one reply.

What JSON lacks is tagged: {"$long": "1"}, {"$bytes": "00ff"}, {"$decimal": "1.50"}, and {"$union": [name, value]}.
"""

import datetime
import decimal
import json
import os
import sys
import uuid

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext

CLUSTER = {
    "bootstrap.servers": os.environ["MILLRACE_TEST_KAFKA_BROKERS"],
    "enable.metrics.push": False,
    "log_level": 0,
    "retry.backoff.ms": 10,
}
REGISTRY = {"url": os.environ["MILLRACE_TEST_SCHEMA_REGISTRY_URL"]}
TOPIC_NAMES = {"subject.name.strategy.type": "TOPIC"}
TAGS = {"$long": int, "$bytes": bytes.fromhex, "$decimal": decimal.Decimal, "$union": tuple}

decimal.getcontext().prec = 100
admin = AdminClient(CLUSTER)
open_transactions = {}


def untag(item):
    name = next(iter(item), None)
    return TAGS[name](item[name]) if name in TAGS else item


def tag(value):
    if isinstance(value, dict):
        return {name: tag(member) for name, member in value.items()}
    if isinstance(value, (list, tuple)):
        return [tag(member) for member in value]
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, int) and abs(value) >= 2**53:
        return {"$long": str(value)}
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    return str(value) if isinstance(value, (decimal.Decimal, uuid.UUID)) else value


def results(futures):
    return [future.result() for future in futures.values()]


def create_topic(topic, partitions=1, config=None, replicas=None):
    """`replicas` lists the brokers of each partition, with the leader first."""
    placed = {"replica_assignment": [replicas] * partitions} if replicas else {}
    results(admin.create_topics([NewTopic(topic, partitions, config=config or {}, **placed)]))
    while topic not in admin.list_topics().topics:
        pass


def delete_topic(topic):
    results(admin.delete_topics([topic]))
    while topic in admin.list_topics().topics:
        pass


def add_partitions(topic, total):
    results(admin.create_partitions([NewPartitions(topic, total)]))
    while len(admin.list_topics().topics[topic].partitions) < total:
        pass


def delete_records(topic, partition, before):
    results(admin.delete_records([TopicPartition(topic, partition, before)]))


def groups():
    return sorted(group.group_id for group in admin.list_consumer_groups().result().valid)


def schema_of(schema, references=()):
    return Schema(json.dumps(schema), "AVRO", [SchemaReference(*reference) for reference in references])


def register(subject, schema, references=()):
    return SchemaRegistryClient(REGISTRY).register_schema(subject, schema_of(schema, references))


def produce(topic, records, key_schema=None, value_schema=None, references=(), config=None, transaction=None, in_headers=False):
    """`transaction` is commit, abort, or a name under which it stays open."""
    settings = {**CLUSTER, "partitioner": "murmur2_random", "linger.ms": 20, **(config or {})}
    identity = {"transactional.id": str(uuid.uuid4())}
    producer = Producer({**settings, **identity} if transaction else settings)
    producer.list_topics(topic)

    def serializer(schema, field, uses=()):
        if schema is None:
            return lambda value, headers: value
        conf = {**TOPIC_NAMES, "schema.id.serializer": header_schema_id_serializer} if in_headers else TOPIC_NAMES
        serialize = AvroSerializer(SchemaRegistryClient(REGISTRY), schema_of(schema, uses), conf=conf)
        return lambda value, headers: serialize(value, SerializationContext(topic, field, headers))

    key, value = serializer(key_schema, "key"), serializer(value_schema, "value", references)
    if transaction:
        producer.init_transactions()
        producer.begin_transaction()
    errors = []
    for record in records:
        rest = {name: record[name] for name in ("partition", "timestamp", "headers") if name in record}
        delivered = lambda error, _: errors.append(error)
        headers = rest.setdefault("headers", []) if in_headers else None
        producer.produce(topic, value(record.get("value"), headers), key(record.get("key"), headers), on_delivery=delivered, **rest)
    producer.flush()
    if any(errors):
        raise RuntimeError(next(error for error in errors if error))
    if transaction:
        open_transactions[transaction] = producer, identity
        if transaction in ("commit", "abort"):
            end_transaction(transaction, transaction)


def end_transaction(name, how, wait=True):
    producer, identity = open_transactions.pop(name)
    producer.commit_transaction() if how == "commit" else producer.abort_transaction()
    # The markers are written after the reply. A new transaction can begin only once they are.
    if wait:
        Producer({**CLUSTER, **identity}).init_transactions()


def consume(topic, avro=(), isolation="read_committed"):
    """Every record, by partition and offset. `avro` lists the sides that are Avro; the others are bytes."""
    settings = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
    consumer = Consumer({**CLUSTER, **settings, "isolation.level": isolation, "check.crcs": True, "fetch.wait.max.ms": 10})
    unread = set(consumer.list_topics(topic).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, partition, -2) for partition in unread])
    deserialize = AvroDeserializer(SchemaRegistryClient(REGISTRY), conf=TOPIC_NAMES)
    records = []
    while unread:
        message = consumer.poll(60)
        if message.error():
            if message.error().code() != KafkaError._PARTITION_EOF:
                raise RuntimeError(message.error())
            unread.discard(message.partition())
            continue
        sides = {"key": message.key(), "value": message.value()}
        for side in avro:
            sides[side] = deserialize(sides[side], SerializationContext(topic, side))
        place = {"partition": message.partition(), "offset": message.offset()}
        records.append({**sides, **place, "timestamp": message.timestamp()[1], "headers": message.headers()})
    consumer.close()
    return sorted(records, key=lambda record: (record["partition"], record["offset"]))


for line in sys.stdin:
    name, arguments = json.loads(line, object_hook=untag)
    try:
        print(json.dumps({"result": tag(globals()[name](**arguments))}), flush=True)
    except Exception as error:
        print(json.dumps({"error": repr(error)}), flush=True)
