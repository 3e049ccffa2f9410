import { randomUUID } from 'node:crypto';
import { afterAll, describe, expect, test } from '@jest/globals';
import { kafka } from '@millrace/connector-kafka';
import { MillraceError, type ConnectorFactory } from '@millrace/core';
import { createEngine, type Engine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { collect, KEYED, temporaryDirectory } from '../../../packages/table-store/test/support.js';

const brokers = process.env.MILLRACE_TEST_KAFKA_BROKERS!;

/** There is one broker, so two clusters are played by two names for it, each with topics of its own. */
function clusters(prefix: string, down: readonly string[]): ConnectorFactory {
  const declareTable: ConnectorFactory['declareTable'] = ({ name, properties, ...rest }, context) => {
    if (down.includes(properties.brokers))
      throw new MillraceError('CONNECTION_FAILED', 'The cluster is down');
    return kafka.declareTable!(
      { ...rest, name: `${prefix}.${properties.brokers}.${name}`, properties: { ...properties, brokers } },
      context,
    );
  };
  return Object.assign((options: any) => kafka(options), { declareTable });
}

describe.each(['paimon', 'iceberg'])('%s', (format) => {
  const warehouse = temporaryDirectory();
  const prefix = `log-${randomUUID()}`;
  const topics = new Set<string>();
  let engine: Engine | undefined;
  afterAll(async () => {
    for (const topic of topics) await engine!.execute(`DROP TABLE ${topic}`);
    await engine?.close();
  });

  async function restart(address: string, down: string[] = []) {
    await engine?.close();
    const defaults = {
      'table.table-format': format,
      'table.log-store.enabled': true,
      'table.log-store.address': address,
    };
    engine = await createEngine({
      catalogs: { lake: tableStore({ warehouse, ...defaults }), events: kafka({ brokers }) },
      connectors: { kafka: clusters(prefix, down) },
    });
    await engine.execute('USE lake.default');
    return engine;
  }

  async function log(address: string, table: string) {
    const topic = `events.default."${prefix}.${address}.default.${table}"`;
    topics.add(topic);
    const rows = await collect(engine!.query(`SELECT _op, KEY$id, n FROM ${topic} ORDER BY _offset`));
    return rows.map((row) => Object.values(row).join(' '));
  }

  test('changes reach the address that the table was created with, in order, across a restart', async () => {
    await (await restart('old')).execute(`CREATE TABLE a ${KEYED}; INSERT INTO a VALUES (1, 10), (2, 20)`);
    await (
      await restart('new')
    ).execute(`UPDATE a SET n = 11 WHERE id = 1; DELETE FROM a WHERE id = 2;
      CREATE TABLE b (PRIMARY KEY (id) NOT ENFORCED) AS FROM a; CREATE TABLE keyless AS FROM a`);
    expect(await log('old', 'a')).toEqual(['+I 1 10', '+I 2 20', '-U 1 10', '+U 1 11', '-D 2 20']);
    expect(await log('new', 'b')).toEqual(['+I 1 11']);
  });

  test('a write stands while the cluster is down, and its changes follow once', async () => {
    await (await restart('old')).execute(`CREATE TABLE c ${KEYED}; INSERT INTO c VALUES (1, 10)`);
    const cutOff = await restart('old', ['old']);
    const warnings: string[] = [];
    await cutOff.execute('DELETE FROM c; INSERT INTO c VALUES (2, 20)', {
      onWarning: (text) => warnings.push(text),
    });
    expect(warnings[0]).toMatch(/was committed.*cluster is down/);
    await expect(cutOff.execute("CALL lake.sys.expire_snapshots('c', retain_max => 1)")).rejects.toThrow(
      'down',
    );
    await (await restart('old')).execute('CALL lake.sys.maintain(); CALL lake.sys.maintain()');
    expect(await log('old', 'c')).toEqual(['+I 1 10', '-D 1 10', '+I 2 20']);
  });
});
