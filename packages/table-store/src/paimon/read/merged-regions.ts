import { unionAll } from '@millrace/duckdb';
import { groupBy, unique } from '../../data/collections.js';
import type { Scratch } from '../../data/scratch.js';
import { matching } from '../../data/sql.js';
import { rowsOf, type DataFile } from '../codec/manifest.js';
import { lastWriteWins, mergeEngineOf } from '../merge-tree/merge-engines.js';
import { mergeRecords, recordColumns } from '../merge-tree/merge-records.js';
import { retracts } from '../merge-tree/row-kind.js';
import { maxSequence, mayTie, runsOf, type Region, type Run } from '../merge-tree/runs.js';
import { sqlOf, type Field } from '../schema/layout.js';
import { OPTIONS } from '../schema/options.js';
import type { TableView } from '../table-view.js';
import { readFiles, type FileReading } from './file-records.js';

export interface MergedReading extends Pick<FileReading, 'fields' | 'deletions'> {
  /** Drops records before they are merged, so it may look only at the primary key. */
  readonly narrow?: (records: string) => string;
  /** `narrow` leaves only a few keys. */
  readonly few?: boolean;
  readonly keepRetractions?: boolean;
}

/** A region's largest run, and the others. */
interface Contest {
  readonly base: readonly DataFile[];
  readonly others: readonly Run[];
  /** A record of the base never counts once another run has its key. */
  readonly superseded: boolean;
  readonly mayTie: boolean;
}

/** A query of one record for each key of the regions, with the columns of `fields`, `kind` and `seq`. */
export async function readRegions(
  view: TableView,
  regions: readonly Region[],
  reading: MergedReading,
  scratch: Scratch,
): Promise<string> {
  const { layout } = view;
  const contested = regions.filter((region) => region.length > 1);
  const inputs = contested.length > 0 ? mergeEngineOf(layout).inputs : [];
  const reader = new RegionReader(
    view,
    unique([...reading.fields, ...layout.primaryKey, ...inputs]),
    reading,
    scratch,
  );
  const lone = regions.filter((region) => region.length === 1).flat();
  const queries = lone.length > 0 || contested.length === 0 ? [await reader.direct(lone)] : [];
  // Regions share no keys, so one query merges many. A key that is not hashed may visit several buckets.
  const batches = groupBy(
    contested.map((region) => contestOf(region, view)),
    (contest) => [contest.superseded, layout.buckets < 0 && contest.base[0]!.bucket].join(),
  );
  for (const batch of batches.values()) queries.push(await reader.merged(batch));
  return `SELECT ${recordColumns(reading.fields)} FROM (${unionAll(queries)})`;
}

function contestOf(region: Region, { layout }: TableView): Contest {
  const runs = runsOf(region, layout);
  const base = runs.reduce((largest, run) => (rowsOf(run.files) >= rowsOf(largest.files) ? run : largest));
  const others = runs.filter((run) => run !== base);
  const newest = maxSequence(base.files);
  const isOldest = others.every(({ files }) => files.every((file) => file.minSequence > newest));
  return { base: base.files, others, superseded: isOldest && lastWriteWins(layout), mayTie: mayTie(runs) };
}

class RegionReader {
  constructor(
    private readonly view: TableView,
    private readonly fields: readonly Field[],
    private readonly reading: MergedReading,
    private readonly scratch: Scratch,
  ) {}

  async direct(files: readonly DataFile[]): Promise<string> {
    return this.visible(await this.records(files), files);
  }

  /** The largest run is not merged: it streams past a hash table of the other runs' keys. */
  async merged(contests: readonly Contest[]): Promise<string> {
    const { layout } = this.view;
    const baseFiles = contests.flatMap(({ base }) => base);
    const otherFiles = contests.flatMap(({ others }) => others.flatMap(({ files }) => files));
    const all = [...baseFiles, ...otherFiles];
    const key =
      unique(all.map((file) => file.partitionId)).length > 1
        ? unique([...layout.partition, ...layout.key])
        : layout.key;
    const tied = contests.some((contest) => contest.mayTie);
    // The first of a first-row table's records wins anyway.
    const layered =
      layout.looksUp && !lastWriteWins(layout) && layout.options.get(OPTIONS.mergeEngine) !== 'first-row';
    const inOrder = (left: DataFile, right: DataFile): number =>
      (layered ? right.level - left.level : 0) || (left.name < right.name ? -1 : 1);
    const numbers =
      tied || layered ? new Map(all.toSorted(inOrder).map((file, index) => [file, index])) : undefined;
    const raised = all.filter(({ level }) => level > 0).length;
    // Above level 0, only a key's record of the lowest level counts: the others have been merged into it.
    const counted = (records: string): string =>
      layered
        ? `FROM (${records}) QUALIFY file >= ${raised} OR file = max(file) FILTER (file < ${raised}) OVER (PARTITION BY ${sqlOf(key).join(', ')})`
        : records;
    const [base, others] = [await this.records(baseFiles, numbers), await this.records(otherFiles, numbers)];
    const { superseded } = contests[0]!;
    const mayRetract = (files: readonly DataFile[]): boolean => files.some((file) => file.mayRetract);
    if (this.reading.few) {
      // Finding the few records is the cost, so each file is searched only once.
      const found = {
        sql: counted('FROM found'),
        fields: this.fields,
        key,
        count: 0,
        mayRetract: mayRetract(all),
        mayTie: tied,
      };
      const rows = this.visible(await mergeRecords(found, layout, this.scratch), all);
      return `WITH found AS MATERIALIZED (${unionAll([base, others])}) ${rows}`;
    }

    const involved = superseded ? otherFiles : all;
    const records = {
      sql: superseded ? others : counted(unionAll([matching(base, 'SEMI', others, sqlOf(key)), others])),
      fields: this.fields,
      key,
      count: 2 * rowsOf(otherFiles),
      mayRetract: mayRetract(involved),
      mayTie: tied,
    };
    const alone = superseded && contests.every((contest) => contest.others.length === 1);
    return unionAll([
      this.visible(matching(base, 'ANTI', others, sqlOf(key)), baseFiles),
      this.visible(alone ? others : await mergeRecords(records, layout, this.scratch), involved),
    ]);
  }

  private async records(
    files: readonly DataFile[],
    numbers?: ReadonlyMap<DataFile, number>,
  ): Promise<string> {
    const { narrow, deletions } = this.reading;
    const { options } = this.view.layout;
    const numberOf = numbers && ((file: DataFile): number => numbers.get(file)!);
    let sql = await readFiles(this.view, files, { fields: this.fields, deletions, numberOf }, this.scratch);
    // Early releases of Paimon stored the retractions that they were told to ignore.
    if (
      options.get(OPTIONS.ignoreDelete) &&
      options.get(OPTIONS.mergeEngine) !== 'aggregation' &&
      files.some((file) => file.mayRetract)
    ) {
      sql = `FROM (${sql}) WHERE NOT ${retracts('kind')}`;
    }
    return narrow?.(sql) ?? sql;
  }

  private visible(records: string, files: readonly DataFile[]): string {
    const filtered = !this.reading.keepRetractions && files.some((file) => file.mayRetract);
    return `SELECT ${recordColumns(this.fields)} FROM (${records})${filtered ? ` WHERE NOT ${retracts('kind')}` : ''}`;
  }
}
