// Transactions become visible in the order of the log. So a few rows of a snapshot can show which of the undecided ones it has.
import type { TableName } from '@millrace/core';
import type { MysqlConnection } from '../../driver/connection.js';
import type { Window } from '../place/mark.js';
import { isBefore, type Coordinates } from '../place/position.js';
import type { Dump } from '../wire/dump.js';
import { EVENT, isInert, queryText, typeOf } from '../wire/events.js';
import { operationOf } from '../wire/rows.js';
import { readTableMap } from '../wire/table-map.js';
import { headOf } from './state.js';
import { Witnesses } from './witnesses.js';

/** Past this, the rows of the undecided transactions are not kept. */
const MOST_BYTES = 2 ** 20;
const MOST_LOOKUPS = 50;
const ORDINARY: readonly number[] = [EVENT.gtid, EVENT.anonymousGtid, EVENT.rotate, EVENT.format];

/** The transactions of a window, each of which the snapshot may or may not have. */
interface Undecided {
  /** `ends[n]` is the place after the first n transactions. */
  readonly ends: readonly Coordinates[];
  /** Each one's table maps and rows. */
  readonly events: readonly (readonly Buffer[])[];
  /** Which of them change a table with no key. */
  readonly changesKeyless: readonly boolean[];
  /** They are few, and all that they did is in their rows. */
  readonly isPlain: boolean;
}

/** Bounds of the connection's snapshot between which no table of `keyless` was changed, if there are any to be found. */
export async function narrowed(
  connection: MysqlConnection,
  dump: Dump,
  window: Window,
  keyless: readonly TableName[],
): Promise<Window | undefined> {
  const { ends, events, changesKeyless, isPlain } = await readUndecided(dump, window, keyless);
  if (!changesKeyless.includes(true)) return window;
  if (!isPlain || (await connection.send('SELECT @@binlog_order_commits')).rows[0]![0] !== '1')
    return undefined;

  const witnesses = new Witnesses(connection);
  for (const each of events) await witnesses.addTransaction(each);
  let cuts = ends.map((_, count) => count);
  const isDecided = (): boolean => !changesKeyless.slice(cuts[0], cuts.at(-1)).includes(true);
  // A read takes a lock against DDL, which only a rollback gives up.
  await connection.send('SAVEPOINT witnesses');
  for (let lookups = 0; !isDecided(); lookups++) {
    const left = lookups < MOST_LOOKUPS ? await witnesses.narrow(cuts) : undefined;
    if (!left?.length) return undefined;
    cuts = left;
  }
  await connection.send('ROLLBACK TO witnesses');
  // After DDL, a name may have stood for another table.
  const since = await readUndecided(dump, { from: window.to, to: await headOf(connection) }, []);
  return since.isPlain ? { from: ends[cuts[0]!]!, to: ends[cuts.at(-1)!]! } : undefined;
}

async function readUndecided(
  dump: Dump,
  { from, to }: Window,
  keyless: readonly TableName[],
): Promise<Undecided> {
  const keyOf = ({ schema, table }: TableName): string => `${schema}\0${table}`.toLowerCase();
  const keys = new Set(keyless.map(keyOf));
  const [ends, events, changesKeyless] = [[from], [[]] as Buffer[][], [false]];
  let [isPlain, bytes] = [true, 0];
  while (isBefore(dump, to) || dump.isInPayload) {
    const event = dump.take();
    if (!event) await dump.fill();
    if (!event || !isBefore(from, dump)) continue;
    const type = typeOf(event);
    const query = type === EVENT.query ? queryText(event).toString('latin1', 0, 9) : undefined;
    if (query === 'XA COMMIT' || (type === EVENT.tableMap && keys.has(keyOf(readTableMap(event).name))))
      changesKeyless[ends.length - 1] = true;
    if (type === EVENT.commit) {
      ends.push({ file: dump.file, offset: dump.offset });
      events.push([]);
      changesKeyless.push(false);
    } else if (type === EVENT.tableMap || operationOf(event)) {
      isPlain &&= keyless.length === 0 || (bytes += event.length) <= MOST_BYTES;
      if (isPlain && keyless.length > 0) events.at(-1)!.push(Buffer.from(event));
    } else isPlain &&= query === 'BEGIN' || ORDINARY.includes(type) || isInert(event);
  }
  return { ends, events, changesKeyless, isPlain };
}
