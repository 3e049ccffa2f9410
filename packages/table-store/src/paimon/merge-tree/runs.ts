import { groupBy } from '../../data/collections.js';
import { compareKeys, type Datum } from '../../data/datum.js';
import { bytesOf, type DataFile } from '../codec/manifest.js';
import type { SchemaLayout } from '../schema/layout.js';
import { OPTIONS } from '../schema/options.js';

/** Files whose key ranges are disjoint, so that together they hold each key at most once. */
export interface Run {
  readonly level: number;
  readonly files: readonly DataFile[];
  readonly size: number;
}

/** Files of one bucket that overlap one another, and no others. One file alone needs no merging. */
export type Region = readonly DataFile[];

export function overlaps(left: DataFile, right: DataFile, layout: SchemaLayout): boolean {
  const [first, second] = [layout.keyRange(left), layout.keyRange(right)];
  return compareKeys(first.min, second.max) <= 0 && compareKeys(second.min, first.max) <= 0;
}

/** Those of `files` that may share a key with one of `others`. */
export function overlapping(
  files: readonly DataFile[],
  others: readonly DataFile[],
  layout: SchemaLayout,
): DataFile[] {
  return files.filter((file) => others.some((other) => overlaps(file, other, layout)));
}

/** The level that a full compaction of one bucket's files writes. */
export function topLevel(files: readonly { readonly level: number }[], { options }: SchemaLayout): number {
  const levels = options.get(OPTIONS.levels) ?? options.get(OPTIONS.compactionTrigger) + 1;
  return files.reduce((top, { level }) => Math.max(top, level), levels - 1);
}

/** Divides one bucket's files, in the order of their keys. */
export function regionsOf(files: readonly DataFile[], layout: SchemaLayout): Region[] {
  const regions: DataFile[][] = [];
  let reach: readonly Datum[] | undefined;
  for (const file of files.toSorted((left, right) =>
    compareKeys(layout.keyRange(left).min, layout.keyRange(right).min),
  )) {
    const { min, max } = layout.keyRange(file);
    if (!reach || compareKeys(min, reach) > 0) regions.push([]);
    regions.at(-1)!.push(file);
    if (!reach || compareKeys(max, reach) > 0) reach = max;
  }
  return regions;
}

/** One bucket's runs, the newest first. Each level above 0 is one, and so is each flush. */
export function runsOf(files: readonly DataFile[], layout: SchemaLayout): Run[] {
  const byAge = files.toSorted(
    (left, right) => left.level - right.level || Number(right.maxSequence - left.maxSequence),
  );
  const groups = groupBy(byAge, (file) =>
    file.level > 0 ? file.level : `${file.minSequence}-${file.maxSequence}`,
  );
  return [...groups.values()]
    .flatMap((group) =>
      regionsOf(group, layout).length === group.length ? [group] : group.map((file) => [file]),
    )
    .map((group) => ({ level: group[0]!.level, files: group, size: bytesOf(group) }));
}

export function maxSequence(files: readonly DataFile[]): bigint {
  return files.reduce((most, file) => (file.maxSequence > most ? file.maxSequence : most), -1n);
}

/** Only writers that ran at the same time, and did not check, give two records of a key one number. */
export function mayTie(runs: readonly Run[]): boolean {
  return runs.some((run, index) => {
    const older = maxSequence(runs.slice(index + 1).flatMap(({ files }) => files));
    return run.files.some((file) => file.minSequence <= older);
  });
}
