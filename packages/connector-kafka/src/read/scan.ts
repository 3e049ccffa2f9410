import {
  MillraceError,
  type Predicate,
  type Rows,
  type Scan,
  type ScanRequest,
  type StatementContext,
} from '@millrace/core';
import type { Range } from '../client/fetch.js';
import { listOffsets } from '../client/offsets.js';
import { checkSameTopic, columnNamed, type MappedTopic } from '../table/mapped-topic.js';
import { OFFSET, TIMESTAMP } from '../table/metadata-columns.js';
import { currentRows } from './current-rows.js';
import { boundsOf, recordTest } from './filters.js';
import { RowReader, type ReadOptions } from './row-reader.js';

/** Reads the committed records before `ends`. Only what is read from a source may go to `deadLetter`. */
export async function scanTopic(
  table: MappedTopic,
  request: ScanRequest,
  ends: readonly number[],
  { signal, runtime, deadLetter }: Pick<StatementContext, 'signal' | 'runtime' | 'deadLetter'>,
): Promise<Scan> {
  const filter: Predicate = { kind: 'and', operands: request.filters };
  const ranges = await rangesOf(table, filter, ends, signal);
  const columns = request.columns.map((name) => columnNamed(table, name));
  const isAppend = table.mapping.changes === 'append';
  const options: ReadOptions = {
    signal,
    runtime,
    deadLetter,
    accepts: request.filters.length > 0 ? recordTest(filter) : undefined,
    maxRows: isAppend ? request.limit : undefined,
    afterFetching: () => checkSameTopic(table, signal),
    removed(partition) {
      const message = `Records of partition ${partition} of the topic ${table.topic.name} were removed while they were being read`;
      return new MillraceError('EXTERNAL_ERROR', message, { retryable: true });
    },
  };
  let reader: RowReader | undefined;
  const read = (): Promise<Rows> => {
    reader = new RowReader(table, ranges, options);
    return isAppend ? reader.rows(columns) : currentRows(table, columns, reader, runtime);
  };
  return {
    splits: [{ read }],
    statistics: () => ({
      'partitions read': ranges.length,
      'offsets in range': ranges.reduce((sum, { start, end }) => sum + end - start, 0),
      'records decoded': reader?.recordsRead ?? 0,
      ...(deadLetter && { 'dead letters': reader?.deadLetters ?? 0 }),
    }),
  };
}

/** Timestamps may be out of order, so a lower bound on them moves the start but an upper bound cannot move the end. */
async function rangesOf(
  { catalog: { cluster }, topic }: MappedTopic,
  filter: Predicate,
  ends: readonly number[],
  signal: AbortSignal,
): Promise<Range[]> {
  const earliest = await listOffsets(cluster, topic, 'earliest', signal);
  const since = Math.min(...ends.map((_, partition) => boundsOf(filter, TIMESTAMP.name, partition).least));
  const byTime =
    since > 0
      ? await listOffsets(cluster, topic, Math.min(Math.ceil(since), Number.MAX_SAFE_INTEGER), signal)
      : earliest;
  return ends.flatMap((stable, partition) => {
    const { least, most } = boundsOf(filter, OFFSET.name, partition);
    const [start, end] = [
      Math.max(earliest[partition]!, byTime[partition]!, least),
      Math.min(stable, most + 1),
    ];
    return byTime[partition] !== -1 && start < end ? { topic: topic.name, partition, start, end } : [];
  });
}
