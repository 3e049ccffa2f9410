import type {
  Column,
  MillraceError,
  StatementContext,
  StreamBatch,
  StreamProgress,
  StreamReader,
  TableStream,
} from '@millrace/core';
import type { Topic } from '../client/cluster.js';
import { listOffsets } from '../client/offsets.js';
import { columnNamed, type MappedTopic } from '../table/mapped-topic.js';
import { ROW_KIND } from '../table/metadata-columns.js';
import { firstPosition, formatPosition, parsePosition, positionLost, type Position } from './position.js';
import { RowReader } from './row-reader.js';
import { watchUnlisted } from './unlisted.js';

const BATCH_BYTES = 128 * 2 ** 20;

export function topicStream(table: MappedTopic): TableStream {
  return {
    identity: `kafka:${table.topic.clusterId}/${table.topic.name}`,
    changes: table.mapping.changes,
    schemaVersion: table.mapping.schemaVersion,
    columnIds: table.mapping.columnIds,
    async open({ columns, position }, context) {
      const start =
        position === undefined ? await firstPosition(table, context) : parsePosition(position, table.topic);
      return new TopicReader(
        table,
        [...columns.map((name) => columnNamed(table, name)), ROW_KIND],
        start,
        context,
      );
    },
    async verify(position, context) {
      await new TopicReader(table, [], parsePosition(position, table.topic), context).findEnds();
    },
  };
}

class TopicReader implements StreamReader {
  readonly start: string;
  private readonly topicId: string;
  private readonly offsets: number[];
  /** The ends that it is catching up with. They stay until it has, or a busy topic would never be caught up with. */
  private ends: readonly number[] | undefined;
  /** Partitions take turns at going first, so that a busy one does not starve the others. */
  private turn = 0;
  /** The latest time in each partition so far. A producer's clock may go back. */
  private readonly clocks: number[] = [];
  private readonly unlisted: readonly Column[];

  constructor(
    private readonly table: MappedTopic,
    private readonly columns: readonly Column[],
    position: Position,
    private readonly context: StatementContext,
  ) {
    this.start = formatPosition(position);
    this.topicId = position.topicId;
    this.offsets = [...position.offsets];
    this.unlisted = watchUnlisted(table, context);
  }

  async next(maxRows: number): Promise<StreamBatch> {
    const ends = (this.ends ??= await this.findEnds());
    const { topic } = this.table;
    const ranges = ends
      .map((_, index) => (this.turn + index) % ends.length)
      .map((partition) => ({
        topic: topic.name,
        partition,
        start: this.offsets[partition]!,
        end: ends[partition]!,
      }))
      .filter(({ start, end }) => start < end);
    const { signal, runtime, deadLetter } = this.context;
    const removed = (partition: number, offset: number): MillraceError =>
      positionLost(topic, `partition ${partition} no longer has the offset ${offset}`);
    const times: number[] = [];
    const onRows = (count: number, partition: number, time: number): void => {
      const latest = (this.clocks[partition] = Math.max(this.clocks[partition] ?? 0, time));
      for (let row = 0; row < count; row++) times.push(latest);
    };
    const isPartitioned = ends.length > 1;
    const reader = new RowReader(this.table, ranges, {
      signal,
      runtime,
      deadLetter,
      maxRows,
      maxBytes: BATCH_BYTES,
      removed,
      ...(isPartitioned && { onRows }),
    });
    return {
      rows: await reader.rows(this.columns),
      end: () => this.advance(reader.positions, ends),
      ...(isPartitioned && { times: () => times }),
    };
  }

  async close(): Promise<void> {}

  private advance(positions: ReadonlyMap<number, number>, ends: readonly number[]): StreamProgress {
    for (const [partition, offset] of positions) {
      this.offsets[partition] = offset;
      this.turn = partition + 1;
    }
    const caughtUp = ends.every((end, partition) => this.offsets[partition]! >= end);
    if (caughtUp) this.ends = undefined;
    const position = formatPosition({ topicId: this.topicId, offsets: this.offsets });
    return { position, caughtUp, unlisted: [...this.unlisted] };
  }

  /** Throws if the position is lost. */
  async findEnds(): Promise<number[]> {
    const { cluster } = this.table.catalog;
    const { signal } = this.context;
    const topic = await cluster.topic(this.table.topic.name, signal);
    if (this.topicId && topic.id && topic.id !== this.topicId)
      throw positionLost(topic, 'the topic has been deleted and made again');
    // A partition that was added since is read from its first record.
    while (this.offsets.length < topic.leaders.length) this.offsets.push(0);
    const ends = await listOffsets(cluster, topic, 'stable', signal);
    if (this.offsets.some((offset, partition) => offset !== ends[partition])) await this.checkOffsets(topic);
    return ends;
  }

  private async checkOffsets(topic: Topic): Promise<void> {
    const { cluster } = this.table.catalog;
    const { signal } = this.context;
    const list = (): Promise<[number[], number[]]> =>
      Promise.all([
        listOffsets(cluster, topic, 'earliest', signal),
        listOffsets(cluster, topic, 'end', signal),
      ]);
    let [earliest, ends] = await list();
    if (this.offsets.some((offset, partition) => offset > ends[partition]!)) {
      await cluster.confirmLeaders(topic.name, signal);
      [earliest, ends] = await list();
    }
    for (const [partition, offset] of this.offsets.entries()) {
      const [first = 0, end = 0] = [earliest[partition], ends[partition]];
      if (offset < first)
        throw positionLost(
          topic,
          `offsets ${offset} to ${first - 1} of partition ${partition} were removed before they were read`,
        );
      if (offset > end)
        throw positionLost(
          topic,
          `partition ${partition} ends at offset ${end}, before the job's offset ${offset}`,
        );
    }
  }
}
