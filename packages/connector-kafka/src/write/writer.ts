import {
  displayName,
  MillraceError,
  type Changes,
  type Column,
  type CommitRequest,
  type Outcome,
  type Relation,
  type Scan,
  type ScanRequest,
  type SinkId,
  type StatementContext,
  type TableWriter,
  type WriteRequest,
  type WriteTransaction,
} from '@millrace/core';
import { readTableOptions } from '../config/table-options.js';
import { TopicCheckpoints } from '../ledger/checkpoints.js';
import { receiptKey } from '../ledger/receipts.js';
import { applyOnce, fencingIdOf } from '../ledger/transact.js';
import { scanTopic } from '../read/scan.js';
import { checkSameTopic, type MappedTopic } from '../table/mapped-topic.js';
import { rowIdOf } from './encode.js';
import { checkNoConflict, awaitStableEnds, lockTopic } from './isolation.js';
import { checkKeyClashes } from './key-clashes.js';
import { sendAll, Staging } from './staging.js';

/** After a conflict, another writer with the same run id or job gets this long to finish before it is fenced. */
const FENCING_DELAY = 10_000;

export function topicWriter(table: MappedTopic): TableWriter {
  const { catalog, topic, mapping } = table;
  return {
    repeatedKeys: 'replace',
    checkpoints: new TopicCheckpoints(catalog, topic),
    async plan(request, context) {
      checkSupported(table, request);
      const rowId = rowIdOf(mapping, request.branches);
      const compression =
        readTableOptions(topic.name, table.properties).compression ?? catalog.options.compression;
      const target = { mapping, rowId, partitions: topic.leaders.length };
      return {
        rowId,
        explain: [`one Kafka transaction to the topic ${topic.name}, as '${mapping.formats.format}'`],
        async begin({ contended }) {
          const unlock =
            contended && request.statement !== 'insert' ? await lockTopic(table, context) : undefined;
          const staging = new Staging(target, request.branches, compression, context.runtime);
          return new TopicTransaction(table, request, staging, contended, unlock, context);
        },
      };
    },
  };
}

function checkSupported(
  { topic, mapping }: MappedTopic,
  { statement, branches, overwrite }: WriteRequest,
): void {
  const refuse = (message: string): never => {
    throw new MillraceError('NOT_SUPPORTED', message);
  };
  if (overwrite) refuse(`The topic ${topic.name} cannot be overwritten`);
  if (statement !== 'insert' && mapping.primaryKey.length === 0) {
    refuse(
      `The topic ${topic.name} has no primary key, so it takes INSERT but not ${statement.toUpperCase()}`,
    );
  }
  if (mapping.undeclaredField !== undefined && branches.some(({ action }) => action === 'update')) {
    refuse(
      `An update would lose the field ${displayName(mapping.undeclaredField)} of the topic ${topic.name}. Declare it as a column.`,
    );
  }
}

class TopicTransaction implements WriteTransaction {
  readonly retriesTasks = true;
  private readonly written = new Map<SinkId, Changes>();
  private readUpTo: Promise<number[]> | undefined;

  constructor(
    private readonly table: MappedTopic,
    private readonly request: WriteRequest,
    private readonly staging: Staging,
    private readonly contended: boolean,
    private unlock: (() => Promise<void>) | undefined,
    private readonly context: StatementContext,
  ) {}

  async scan(request: ScanRequest): Promise<Scan> {
    const { signal, runtime } = this.context;
    const ends = await (this.readUpTo ??= awaitStableEnds(this.table, this.context));
    return scanTopic(this.table, request, ends, { signal, runtime });
  }

  write(sink: SinkId, changes: Changes): Promise<void> {
    this.written.set(sink, changes);
    return this.staging.write(sink, changes);
  }

  async commit({ accepted: sinks, receipt, checkpoint }: CommitRequest): Promise<Outcome> {
    const { catalog, topic } = this.table;
    const { signal, runtime } = this.context;
    const changes = sinks.map((sink) => this.written.get(sink)!);
    await checkKeyClashes(this.table, this.request, changes, (columns) => this.readWhole(columns), runtime);
    const accepted = this.staging.accept(sinks);
    const checkpoints = new TopicCheckpoints(catalog, topic);
    const jobKey = checkpoint && checkpoints.key(checkpoint.job);
    if (this.contended && jobKey) await catalog.jobs.awaitWriters(jobKey, Infinity, FENCING_DELAY, signal);
    if (this.contended && receipt)
      await catalog.receipts.awaitWriters(receiptKey(receipt), Infinity, FENCING_DELAY, signal);
    const change = {
      receipt,
      counts: accepted.counts,
      fencingId: jobKey && fencingIdOf(jobKey),
      bytes: accepted.bytes + (checkpoint?.state?.length ?? 0),
    };
    const outcome = await applyOnce(catalog, change, signal, async (transaction) => {
      if (checkpoint) await checkpoints.advance(transaction, checkpoint, signal);
      const sent = await sendAll(transaction, topic.name, accepted);
      await checkSameTopic(this.table, signal);
      if (this.readUpTo) await checkNoConflict(this.table, transaction, await this.readUpTo, sent, signal);
    });
    await this.rollback();
    return outcome;
  }

  /** Nothing is in Kafka before `commit`, which aborts its own transaction when it fails. */
  async rollback(): Promise<void> {
    const { unlock } = this;
    this.unlock = undefined;
    await Promise.all([unlock?.(), this.staging.close()]);
  }

  private async readWhole(columns: readonly Column[]): Promise<Relation> {
    const { splits } = await this.scan({ columns: columns.map(({ name }) => name), filters: [] });
    return this.context.runtime.load(columns, await splits[0]!.read());
  }
}
