import { messageOf, throwIfCancelled, types, type Value } from '@millrace/core';
import type { RowsResult } from '../../api.js';
import type { Environment } from '../../catalog/environment.js';
import { placeOf, requireSchema, splitSchemaName } from '../../catalog/lookup.js';
import { instantOf, tableOf } from '../../runtime/results.js';
import type { QualifiedName } from '../../sql/cursor.js';
import { findJobs, type FoundJob } from './find-jobs.js';
import { heldIfReadable, Logs, type Held } from './job-source.js';

const COLUMNS = [
  ...['job', 'target', 'source'].map((name) => ({ name, type: types.string })),
  { name: 'last_commit', type: types.timestamptz(3) },
  { name: 'lag_seconds', type: types.double },
  { name: 'retained_bytes', type: types.bigint },
  { name: 'note', type: types.string },
];

export async function showJobs(
  env: Environment,
  within: QualifiedName | undefined,
  matches: (job: string) => boolean,
): Promise<RowsResult> {
  const jobs = (await jobsWithin(env, within)).filter(({ checkpoint }) => matches(checkpoint.job));
  const keyOf = ({ checkpoint, label }: FoundJob): string => `${checkpoint.job}\0${label}`;
  jobs.sort((left, right) => (keyOf(left) < keyOf(right) ? -1 : 1));
  const logs = new Logs(env);
  const rows: Value[][] = [];
  for (const job of jobs) {
    const { checkpoint, label } = job;
    const held = heldIfReadable(env, job);
    const committedAt = held?.storedAt ?? checkpoint.committedAt;
    const { bytes, note = held?.note } = held ? await retained(logs, held) : {};
    rows.push([
      checkpoint.job,
      label,
      held?.source ?? checkpoint.source,
      committedAt === undefined ? null : instantOf(committedAt),
      held?.asOf === undefined ? null : Math.max(0, Date.now() - held.asOf) / 1000,
      bytes === undefined ? null : BigInt(Math.round(bytes)),
      note ?? null,
    ]);
  }
  return tableOf(COLUMNS, rows);
}

async function jobsWithin(env: Environment, within: QualifiedName | undefined): Promise<FoundJob[]> {
  if (!within) return findJobs(env, undefined);
  const isCatalog = within.parts.length === 1 && env.session.engine.catalogs.find(within.parts[0]!);
  const { catalog, schema } = isCatalog
    ? { catalog: isCatalog, schema: undefined }
    : await splitSchemaName(env, within.parts, true);
  if (!schema) return findJobs(env, catalog);
  const place = await placeOf(env, catalog);
  const { connector, context } = place;
  // A job outlasts its schema.
  const ofJobs = ((await connector.jobs?.all?.(context)) ?? []).map(({ target }) => target.schema);
  return findJobs(env, catalog, await requireSchema(place, schema, ofJobs));
}

async function retained(logs: Logs, held: Held): Promise<{ bytes?: number; note?: string }> {
  if (held.position === undefined) return {};
  const [found] = await logs.find(held.log);
  if (!found) return { note: 'No catalog reaches its source, so the retained log is unknown' };
  try {
    const retention = await found.log.retention(held.subscription, held.position, found.context);
    return retention
      ? { bytes: retention.bytes, note: retention.warning }
      : { note: 'Its source has lost its position' };
  } catch (error) {
    throwIfCancelled(found.context.signal);
    return { note: `The retained log is unknown: ${messageOf(error)}` };
  }
}
