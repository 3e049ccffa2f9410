// COMPARE beside a running job. The copy always lags, so the source's snapshot is brought forward to the copy's position.
import {
  hasCode,
  mapConcurrently,
  MillraceError,
  sleep,
  type ChangeLog,
  type Checkpoint,
  type Connector,
  type LogSnapshot,
  type Table,
} from '@millrace/core';
import { checkpointsOf } from '../plan/plan-stream.js';
import type { Attempt } from '../runtime/attempts.js';
import type { Recheck } from '../sync/compare.js';
import { lookUpAgain, MOST_AT_ONCE, type End, type Ends } from '../sync/ends.js';
import { mapTables } from '../sync/mapping.js';
import type { Selected } from '../sync/selection.js';
import { advancedTable } from './advanced.js';
import { readBatch } from './batch.js';
import { followedOf } from './followed.js';
import { namesIn } from './job-ends.js';
import { HEARTBEAT, recordOf, summaryOf, type JobRecord } from './record.js';
import { listed } from './roster.js';
import { COPIED, overriding } from './table-positions.js';

/** A job that has stored nothing for so long is taken to have ended. */
const PATIENCE = 4 * HEARTBEAT;
const POLL_INTERVAL = 100;

/** The job cannot be met, so the plain comparison stands. The message completes "…, because". */
class Unmet extends Error {}

interface Meeting {
  readonly attempt: Attempt;
  readonly ends: Ends;
  readonly log: ChangeLog;
  readonly job: string;
}

export const recheckFollowed: Recheck = async (attempt, ends, differing, options, compare) => {
  const { source, target } = ends;
  const log = source.connector.changeLog;
  if (!log || log.replay || !target.connector.jobs) return;
  for (const { job } of await jobsBetween(log, ends)) {
    const meeting = { attempt, ends, log, job };
    const record = await readRecord(meeting);
    const tables = differing.filter(({ name }) => record.tables.has(name));
    const copying = differing.filter(({ name }) => record.copying.includes(name));
    const warn = (some: readonly Selected[], reason: string): void =>
      attempt.warn(
        `The job ${job} follows ${listed(some.map(({ name }) => name))}, and may only be behind. That was not ruled out, because ${reason}`,
      );
    if (copying.length > 0)
      warn(copying, record.isStopped ? 'it has stopped while copying.' : 'it is still copying.');
    if (tables.length === 0) continue;
    try {
      checkAlive(record);
      attempt.progress({
        phase: 'stream',
        table: source.label,
        rows: 0,
        message: `Waiting for the job ${job}`,
      });
      const branch = await log.branch?.(record.subscription, source.context);
      source.context.defer(() => branch?.close());
      const { position } = await readRecord(meeting);
      const snapshot = await log.snapshot(record.subscription, namesIn(source, tables), source.context);
      source.context.defer(() => snapshot.close());
      const [copy, positions] = await fixCopy(meeting, snapshot, tables);

      const fixed = { source: { ...source, connector: snapshot.catalog }, target: copy };
      const loggings = await log.describe(namesIn(source, tables), source.context);
      const followed = (await mapTables(attempt, fixed, tables, options)).map((mapping, index) =>
        followedOf(mapping, loggings[index]!, options, () => true),
      );
      const request = followed.map(({ mapping, columns }, index) => ({
        name: mapping.source.name,
        columns,
        mark: snapshot.marks[index]!,
        until: positions[index]!,
      }));
      const reader = await (branch ?? log).open(
        { subscription: record.subscription, position: position!, tables: request },
        source.context,
      );
      const batch = await readBatch(attempt, { reader, tables: followed, offset: 0n }, (end) =>
        positions.every((each) => log.reaches(end, each)),
      ).finally(() => reader.close());
      attempt.cleanups.add(() => batch.execution.cleanups.run());
      await branch?.close();
      for (const { name, reason } of batch.gaps)
        warn(
          tables.filter((table) => table.name === name),
          `${reason}.`,
        );

      const advanced = new Map<string, Table>();
      for (const each of followed)
        advanced.set(
          each.mapping.sourceName,
          await advancedTable(attempt, each, batch.events.get(each.name)),
        );
      await compare({ source: withTables(fixed.source, advanced), target: copy }, tables);
    } catch (error) {
      const isRefusal = hasCode(
        error,
        'PERMISSION_DENIED',
        'INVALID_CONFIG',
        'NOT_SUPPORTED',
        'POSITION_LOST',
        'LIMIT_EXCEEDED',
      );
      if (!isRefusal && !(error instanceof Unmet)) throw error;
      warn(tables, isRefusal ? `its log cannot be read: ${error.message}` : error.message);
    }
  }
};

/** A role that may only read the tables can still compare them. */
async function jobsBetween(log: ChangeLog, { source, target }: Ends): Promise<readonly Checkpoint[]> {
  try {
    const all = await target.connector.jobs!.list(target.schema, target.context);
    const identity = all.length > 0 && (await log.identify(source.context));
    return all.filter((each) => each.source === identity && summaryOf(each).sourceSchema === source.schema);
  } catch (error) {
    if (hasCode(error, 'PERMISSION_DENIED', 'INVALID_CONFIG')) return [];
    throw error;
  }
}

async function readRecord({ ends: { target }, job }: Meeting): Promise<JobRecord> {
  const stored = await target.connector.jobs!.read(target.schema, job, target.context);
  if (stored) return recordOf(stored);
  throw new MillraceError('TABLE_CHANGED', `The job ${job} was dropped`, { retryable: true });
}

function checkAlive({ isStopped, storedAt, position }: JobRecord): void {
  if (isStopped || position === undefined) throw new Unmet('it is not running.');
  if (Date.now() - storedAt > PATIENCE)
    throw new Unmet(`it has committed nothing for ${Math.round((Date.now() - storedAt) / 1000)} s.`);
}

/** Waits until the job has passed the snapshot. Gives the copy as it then is, and each table's position. */
async function fixCopy(
  meeting: Meeting,
  { end }: LogSnapshot,
  tables: readonly Selected[],
): Promise<[End, string[]]> {
  const { attempt, ends, log, job } = meeting;
  const { target } = ends;
  for (; ; await sleep(POLL_INTERVAL, attempt.signal)) {
    const record = await readRecord(meeting);
    const { position } = record;
    checkAlive(record);
    if (!tables.every(({ name }) => record.tables.has(name))) throw new Unmet('it has begun to copy again.');
    if (!log.reaches(position!, end)) continue;
    if (target.connector.begin) {
      const names = tables.map(({ name }) => ({ schema: target.schema, table: name }));
      const snapshot = await target.connector.snapshot?.(names, target.context);
      if (!snapshot) throw new Unmet('the target has no snapshots.');
      target.context.defer(() => snapshot.close());
      if ((await readRecord(meeting)).position === position)
        return [{ ...target, connector: snapshot.catalog }, tables.map(() => position!)];
      await snapshot.close();
      continue;
    }
    const found = await mapConcurrently(tables, MOST_AT_ONCE, async ({ name }) => {
      const look = async (): Promise<[Table, Checkpoint | undefined]> => {
        const bound = await lookUpAgain(target, name);
        return [
          bound.table,
          (await checkpointsOf(bound).list(target.context)).find((each) => each.job === job),
        ];
      };
      for (let [, before] = await look(); ;) {
        const [table, own] = await look();
        const isAhead = own && own.position !== COPIED && log.reaches(own.position, position!);
        if (own?.sequence === before?.sequence)
          return { name, table, position: isAhead ? own.position : position! };
        before = own;
      }
    });
    return [
      withTables(target, new Map(found.map(({ name, table }) => [name, table]))),
      found.map((each) => each.position),
    ];
  }
}

function withTables(end: End, tables: ReadonlyMap<string, Table>): End {
  const getTable: Connector['getTable'] = async ({ table }) => tables.get(table);
  return { ...end, connector: overriding(end.connector, { getTable }) };
}
