// Decides for each table whether it goes on from the record, is mended by comparing, or is copied.
import { displayName, mapConcurrently } from '@millrace/core';
import type { Attempt } from '../runtime/attempts.js';
import { dropTables } from '../sync/build.js';
import { MOST_AT_ONCE, type Ends } from '../sync/ends.js';
import { closeCopies, Copy } from './copy.js';
import type { Followed } from './followed.js';
import { namesIn } from './job-ends.js';
import type { Job } from './job.js';
import { narrowed, takeOutset, type Outset } from './outset.js';
import { withRelatives, type Survey } from './survey.js';
import { COPIED } from './table-positions.js';

/** The tables that are not being copied. */
export interface Roster {
  readonly inStep: readonly { readonly followed: Followed; readonly mark: string; readonly from?: string }[];
  /** The first batch mends these, in its own transaction. */
  readonly mending?: Outset;
}

/** It subscribes to the log, stores the record, and leaves in `copies` one for each table that needs it. */
export async function drawUpRoster(
  job: Job,
  attempt: Attempt,
  ends: Ends,
  survey: Survey,
  copies: Set<Copy>,
): Promise<Roster> {
  const { keeper, positions } = job;
  const { selection, tables } = survey;
  const { subscription, position: last } = keeper.record;
  const names = namesIn(ends.source, selection.tables);
  const position = await job.log.subscribe(
    { name: subscription, tables: names, position: last },
    ends.source.context,
  );
  const stored = keeper.record;
  const recipes = new Map(tables.map(({ name, recipe }) => [name, recipe]));
  const discard = (isOutdated: (table: Followed) => boolean): Promise<void> =>
    closeCopies(copies, (copy) => copy.tables.some(isOutdated));
  await discard(({ name, recipe }) => !stored.copying.includes(name) || recipes.get(name) !== recipe);

  const held = (): string[] => [...copies].flatMap((copy) => copy.names);
  const [stale, missing, froms] = [new Set<string>(), new Set<string>(), new Map<string, string>()];
  const alreadyHeld = new Set(held());
  await mapConcurrently(tables, MOST_AT_ONCE, async ({ name, recipe, mapping: { existing, columns } }) => {
    const entry = stored.tables.get(name);
    if (alreadyHeld.has(name)) return;
    if (!entry || !existing) return void missing.add(name);
    const lacksColumn = !columns.every((each) =>
      existing.table.columns.some((column) => column.name === each.name),
    );
    if (entry.isStale || entry.recipe !== recipe || lacksColumn) return void stale.add(name);
    if (!positions) return;
    const own = await positions.claim(existing);
    const isLater = own !== undefined && own.sequence > entry.sequence! && own.position !== COPIED;
    if (!own || (own.sequence !== entry.sequence && !isLater)) missing.add(name);
    else if (own.position !== COPIED && !job.log.reaches(position, own.position))
      froms.set(name, own.position);
  });

  const all = new Set(recipes.keys());
  const copied = withRelatives(
    [...missing, ...(positions ? stale : [])],
    all,
    selection.targetStructure,
    ends.target.schema,
  );
  const before = held();
  await discard(({ name }) => copied.has(name));
  const still = held();
  for (const name of before) if (!still.includes(name)) copied.add(name);
  const copying = [...still, ...copied];
  const mended = [...stale].filter((name) => !copied.has(name));
  const kept = [...stored.tables].filter(([name]) => all.has(name) && !copying.includes(name));
  await keeper.store(ends.target, () => ({
    position,
    copying,
    tables: new Map(kept.map(([name, entry]) => [name, { ...entry, isStale: stale.has(name) || undefined }])),
  }));

  if (job.options.dropsTables) await dropTables(ends.target, selection.orphans);
  if (copied.size > 0) {
    job.announce(`Copying ${listed([...copied], all.size)}`);
    // The log has said what happened to a stale table, so it is no accident if its source is empty.
    const options = { ...job.options, allowsEmpty: job.options.allowsEmpty || missing.size === 0 };
    copies.add(await Copy.prepare({ ...job, options }, narrowed(selection, [...copied]), ends.target));
  }
  if (mended.length > 0) job.announce(`Comparing ${listed(mended, all.size)}`);
  return {
    inStep: tables.flatMap((followed) => {
      const entry = keeper.record.tables.get(followed.name);
      return entry && !entry.isStale ? { followed, mark: entry.mark, from: froms.get(followed.name) } : [];
    }),
    mending:
      mended.length > 0 ? await takeOutset(job, attempt, ends, narrowed(selection, mended)) : undefined,
  };
}

const MOST_LISTED = 5;

export function listed(names: readonly string[], total = Infinity): string {
  if (names.length > MOST_LISTED) return `${names.length === total ? 'all ' : ''}${names.length} tables`;
  return names.map((name) => displayName(name)).join(', ');
}
