import { unique } from '../../data/collections.js';
import type { Scratch } from '../../data/scratch.js';
import { equalOn } from '../../data/sql.js';
import { filesOf, rowsOf, type DataFile, type ManifestEntry } from '../codec/manifest.js';
import { lastWriteWins } from '../merge-tree/merge-engines.js';
import { KIND, retracts } from '../merge-tree/row-kind.js';
import type { Snapshot } from '../metadata/snapshots.js';
import { changesOfRows, readDeletions } from '../read/deletions.js';
import { readNumberedFiles } from '../read/file-records.js';
import { readRegions } from '../read/merged-regions.js';
import { TableReader } from '../read/table-reader.js';
import { sqlOf, type Field } from '../schema/layout.js';
import { OPTIONS } from '../schema/options.js';
import type { TableView } from '../table-view.js';

/**
 * Changes are queries of the fields' columns, `row_kind` and `step`, sorted by step. A step is one row's
 * change, and has the same number in every run, so that a job can stop in the middle of a snapshot.
 */

/** One commit, and what it can have changed. */
export interface Commit {
  readonly snapshot: Snapshot;
  /** The table before it. */
  readonly previous: Snapshot;
  readonly entries: readonly ManifestEntry[];
}

/** Some files, and the snapshot whose deletion vectors apply to them. */
type FilesAt = readonly [files: readonly DataFile[], snapshot: Snapshot];

export async function wholeSnapshot(
  view: TableView,
  snapshot: Snapshot,
  fields: readonly Field[],
  scratch: Scratch,
): Promise<string> {
  const { layout } = view;
  const { regions } = await new TableReader(view, snapshot).plan([]);
  if (!layout.keyed) return appendChanges(view, [[], snapshot], [regions.flat(), snapshot], fields, scratch);
  const deletions = await readDeletions(view, snapshot, regions.flat());
  const rows = await readRegions(view, regions, { fields: layout.fields, deletions }, scratch);
  const step = `row_number() OVER (ORDER BY ${sqlOf(layout.primaryKey).join(', ')}) AS step`;
  return `SELECT ${[...sqlOf(fields), "'+I' AS row_kind", step].join(', ')} FROM (${rows}) ORDER BY step`;
}

export async function snapshotChanges(
  view: TableView,
  commit: Commit,
  fields: readonly Field[],
  scratch: Scratch,
): Promise<string> {
  const { snapshot, previous, entries } = commit;
  if (!view.layout.keyed)
    return appendChanges(
      view,
      [filesOf(entries, 'delete'), previous],
      [filesOf(entries, 'add'), snapshot],
      fields,
      scratch,
    );
  const pairs = await keyedPairs(view, commit, scratch);
  const kind =
    "CASE WHEN old IS NULL THEN '+I' WHEN new IS NULL THEN '-D' WHEN side = 0 THEN '-U' ELSE '+U' END AS row_kind";
  const values = fields.map(({ sql }) => `CASE side WHEN 0 THEN old.${sql} ELSE new.${sql} END AS ${sql}`);
  return (
    `SELECT ${[...values, kind].join(', ')}, step FROM (${pairs}), (VALUES (0), (1)) AS sides(side) ` +
    'WHERE CASE side WHEN 0 THEN old IS NOT NULL ELSE new IS NOT NULL END ORDER BY step, side'
  );
}

/**
 * Gives the entries that can have changed a row. The files before a commit are in its base list, but their deletion
 * vectors are not. `stored` is the snapshot before, if the table has vectors and that has not expired.
 */
export async function commitOf(
  view: TableView,
  snapshot: Snapshot,
  stored: Snapshot | undefined,
): Promise<Commit> {
  const { layout } = view;
  const { indexManifest } = stored ?? snapshot;
  const previous = { ...snapshot, deltaManifestList: '', totalRecordCount: null, indexManifest };
  const combines =
    layout.keyed && ['aggregation', 'partial-update'].includes(layout.options.get(OPTIONS.mergeEngine));
  const compacted =
    combines && snapshot.commitKind === 'COMPACT' ? await view.metadata.manifests.changes(snapshot) : [];
  // Where retractions are combined, the result depends on which records meet first.
  const entries = compacted.some(({ file }) => file.mayRetract)
    ? compacted
    : await changesOfRows(view, previous, snapshot);
  return { snapshot, previous, entries };
}

/** A query of `step`, and of a row as it was (`old`) and as it became (`new`). Either may be NULL. */
async function keyedPairs(
  view: TableView,
  { snapshot, previous, entries }: Commit,
  scratch: Scratch,
): Promise<string> {
  const { layout, metadata } = view;
  const key = sqlOf(layout.primaryKey);
  const row = `struct_pack(${sqlOf(layout.fields).join(', ')})`;
  const logged =
    snapshot.commitKind === 'APPEND' && lastWriteWins(layout)
      ? await metadata.manifests.changes(snapshot, 'changelog')
      : [];
  const records = await readNumberedFiles(
    view,
    unique((logged.length > 0 ? logged : entries).map(({ file }) => file)),
    layout.fields,
    scratch,
  );
  const touched = await scratch.store(`SELECT DISTINCT ${key.join(', ')} FROM (${records})`);

  const before = new TableReader(view, previous);
  const keys = await before.keySet(`FROM ${touched.name}`, touched.rowCount);
  const join = async (reader: TableReader, name: string): Promise<string> =>
    `LEFT JOIN (SELECT ${key.join(', ')}, ${row} AS stored FROM (${await reader.lookUp(keys, layout.fields, scratch)})) AS ${name} ON ${equalOn(key, 'k', name)}`;
  const byKey = key.map((column) => `k.${column}`).join(', ');

  if (logged.length === 0) {
    const sides = `${await join(before, 'was')} ${await join(new TableReader(view, snapshot), 'became')}`;
    const pairs = `SELECT row_number() OVER (ORDER BY ${byKey}) AS step, was.stored AS old, became.stored AS new FROM ${touched.name} AS k ${sides}`;
    return `FROM (${pairs}) WHERE old IS DISTINCT FROM new`;
  }
  // The log has every record that was written, but the old values only where the writer knew them.
  const history = `(PARTITION BY ${byKey} ORDER BY file, pos)`;
  const log =
    `SELECT ${key.join(', ')}, file, pos, CASE WHEN NOT ${retracts('kind')} THEN ${row} END AS new FROM (${records}) AS k ` +
    `QUALIFY kind <> ${KIND.updateBefore} OR lead(kind) OVER ${history} IS DISTINCT FROM ${KIND.updateAfter}`;
  const old = `CASE WHEN row_number() OVER ${history} = 1 THEN was.stored ELSE lag(new) OVER ${history} END`;
  return `SELECT row_number() OVER (ORDER BY ${byKey}, file, pos) AS step, ${old} AS old, new FROM (${log}) AS k ${await join(before, 'was')}`;
}

/** A rewritten file's rows cancel out, one for one, against the equal rows that replace them. */
async function appendChanges(
  view: TableView,
  removed: FilesAt,
  added: FilesAt,
  fields: readonly Field[],
  scratch: Scratch,
): Promise<string> {
  const select = (kind: string): string =>
    `SELECT ${[...sqlOf(fields), `'${kind}' AS row_kind`, 'step'].join(', ')}`;
  const inserted = await numberedRows(view, added, rowsOf(removed[0]), scratch);
  if (removed[0].length === 0) return `${select('+I')} FROM (${inserted}) ORDER BY step`;
  const row = `struct_pack(${sqlOf(view.layout.fields).join(', ')})`;
  const counted = (rows: string): string =>
    `SELECT *, ${row} AS whole, row_number() OVER (PARTITION BY ${row} ORDER BY step) AS nth FROM (${rows})`;
  const only = (side: string, other: string, kind: string): string =>
    `${select(kind)} FROM ${side} AS a ANTI JOIN ${other} AS b ON a.whole IS NOT DISTINCT FROM b.whole AND a.nth = b.nth`;
  return (
    `WITH was AS (${counted(await numberedRows(view, removed, 0, scratch))}), became AS (${counted(inserted)}) ` +
    `${only('was', 'became', '-D')} UNION ALL ${only('became', 'was', '+I')} ORDER BY step`
  );
}

async function numberedRows(
  view: TableView,
  [files, snapshot]: FilesAt,
  after: number,
  scratch: Scratch,
): Promise<string> {
  const firstSteps = [after + 1];
  for (const file of files) firstSteps.push(firstSteps.at(-1)! + file.rowCount);
  const rows = await readNumberedFiles(
    view,
    files,
    view.layout.fields,
    scratch,
    await readDeletions(view, snapshot, files),
  );
  return `SELECT * EXCLUDE (file, pos), [${firstSteps.join(', ')}][file + 1] + pos AS step FROM (${rows})`;
}
