// MySQL does not log what its foreign keys do. This works it out from the parents' changes and the children's rows, and
// gives a gap where that could be wrong.
import type { Value } from '@millrace/core';
import { lookUpAgain } from '../sync/ends.js';
import type { Share } from './apply.js';
import type { Batch } from './batch.js';
import type { Link, Links } from './cascades-links.js';
import { keyText, replay, type Change, type Excerpt, type Trigger } from './cascades-replay.js';
import {
  excerptOf,
  MOST_ROWS,
  tooMany,
  triggersOf,
  Untraceable,
  withChanges,
  type Extraction,
} from './cascades-rows.js';
import type { Copy } from './copy.js';
import type { Followed } from './followed.js';
import { endsFor } from './job-ends.js';
import type { Job } from './job.js';

/** Each pass reads the rows of one more generation. InnoDB itself stops a cascade at 15. */
const MOST_PASSES = 40;

export interface Situation {
  readonly job: Job;
  readonly links: Links;
  readonly batch: Batch;
  readonly shares: readonly Share[];
  /** The copies that join the job with this batch, and those that do not yet. */
  readonly joining: readonly Copy[];
  readonly waiting: readonly Copy[];
}

export interface Cascaded {
  readonly shares: readonly Share[];
  readonly gaps: Batch['gaps'];
  /** Once the batch is committed, these copies must hold these triggers until they join. */
  readonly deferred: ReadonlyMap<Copy, readonly Trigger[]>;
}

interface Pass {
  readonly changes: ReadonlyMap<string, readonly Change[]>;
  readonly deferred: Map<Copy, Trigger[]>;
  /** The tables whose rows can no longer be worked out, each with the reason. */
  readonly gaps: Map<string, string>;
  /** The children of which it needed more rows than it had. */
  readonly lacking: Set<Followed>;
}

export async function workOutCascades(situation: Situation): Promise<Cascaded> {
  const { links, batch, shares, joining } = situation;
  const held = new Map(joining.flatMap((copy) => copy.triggers.map((trigger) => [trigger, copy] as const)));
  const triggers = [...held.keys()];
  // A batch with such a gap is thrown away, and its rows may lack columns.
  if (batch.gaps.some(({ kind }) => kind === 'definition')) return { shares, gaps: [], deferred: new Map() };
  // Those that are not known to have no trigger.
  const suspects = new Set(links.all.filter(({ parent }) => batch.events.has(parent.name)));
  try {
    for (const link of suspects) {
      const found = await triggersOf(batch.execution, link, batch.events.get(link.parent.name)!);
      if (found.length === 0) suspects.delete(link);
      for (const trigger of found) if (triggers.push(trigger) > MOST_ROWS) throw tooMany();
    }
    if (triggers.length === 0) return { shares, gaps: [], deferred: new Map() };
    const ids = new Set(links.all.map(({ id }) => id));
    if (!triggers.every(({ link }) => ids.has(link)))
      throw new Untraceable('its foreign keys have changed while it was copied');
    triggers.sort((first, second) => Number(first.place - second.place));
    return await new Tracer(situation, held).trace(triggers);
  } catch (error) {
    if (!(error instanceof Untraceable)) throw error;
    const reached = [
      ...Array.from(suspects, ({ child }) => child.name),
      ...[...new Set(held.values())].flatMap(({ names }) => names),
    ];
    const names = new Set(reached.flatMap((name) => [name, ...links.descendantsOf(name)]));
    return { shares, gaps: Array.from(names, (name) => gapOf(name, error.message)), deferred: new Map() };
  }
}

function gapOf(name: string, reason: string): Batch['gaps'][number] {
  return { name, kind: 'rows', reason };
}

class Tracer {
  private readonly wanted = new Map<Link, Map<string, Value>>();
  private readonly excerpts = new Map<string, Excerpt>();
  private readonly shares: Map<string, Share>;
  private readonly copies: ReadonlyMap<string, Copy>;
  /** Tables that have missed a change, so that their rows do not tell where a cascade goes on. */
  private readonly stale: ReadonlySet<string>;

  constructor(
    private readonly situation: Situation,
    /** The triggers of earlier batches, with the copy that has held each. */
    private readonly held: ReadonlyMap<Trigger, Copy>,
  ) {
    const { batch, shares, joining, waiting } = situation;
    this.shares = new Map(shares.map((share) => [share.followed.name, share]));
    this.copies = new Map(
      [...joining, ...waiting].flatMap((copy) => copy.names.map((name) => [name, copy] as const)),
    );
    this.stale = new Set([
      ...batch.gaps.map(({ name }) => name),
      ...joining.flatMap((copy) => [...copy.stale]),
    ]);
  }

  async trace(triggers: readonly Trigger[]): Promise<Cascaded> {
    const { links, batch } = this.situation;
    for (let count = 0; count < MOST_PASSES; count++) {
      const { changes, deferred, gaps, lacking } = this.pass(triggers);
      for (const child of lacking) await this.read(child);
      if (lacking.size > 0) continue;
      const worked: Share[] = [];
      for (const [name, own] of changes) {
        if (own.length === 0) continue;
        const { child } = links.into(name)[0]!;
        const events = await withChanges(batch.execution, this.extractionOf(child), own);
        worked.push({ ...this.shares.get(name), followed: child, events });
        this.shares.delete(name);
      }
      // Where tables commit one by one, a child that is killed behind its parent has to be compared.
      const shares = [...worked, ...this.shares.values()];
      return { shares, deferred, gaps: Array.from(gaps, ([name, reason]) => gapOf(name, reason)) };
    }
    throw new Untraceable('a cascade went through too many generations');
  }

  private pass(triggers: readonly Trigger[]): Pass {
    const { links, batch, waiting } = this.situation;
    const [deferred, gaps, lacking] = [
      new Map<Copy, Trigger[]>(),
      new Map<string, string>(),
      new Set<Followed>(),
    ];
    const giveUpOn = (names: Iterable<string>): false => {
      for (const name of names)
        gaps.set(name, 'a change has cascaded into it through rows that are not known');
      return false;
    };
    const admits = (link: Link, trigger: Trigger, cause: Trigger): boolean => {
      const { name } = link.child;
      const copy = this.copies.get(name);
      const holder = this.held.get(cause);
      // When a trigger was held back, the tables outside of its copy got a gap then.
      if (holder ? holder !== copy : trigger.place <= (batch.cascadedUpTo.get(name) ?? 0n)) return false;
      if (copy && waiting.includes(copy)) {
        if (copy.triggers.length > MOST_ROWS) return giveUpOn([name, ...links.descendantsOf(name)]);
        if (!deferred.get(copy)?.push(trigger)) deferred.set(copy, [trigger]);
        return giveUpOn(this.beyond(name, copy));
      }
      if (this.stale.has(name) || trigger.place < (this.shares.get(name)?.events?.truncatedAt ?? 0n))
        return giveUpOn(links.descendantsOf(name));
      const values = this.wanted.get(link) ?? new Map<string, Value>();
      const text = keyText(
        trigger.from.slice(0, 1),
        link.child.columns.filter((column) => column.name === link.key.columns[0]),
      );
      if (!values.has(text)) lacking.add(link.child);
      this.wanted.set(link, values.set(text, trigger.from[0]!));
      return true;
    };
    return {
      changes: replay(triggers, { links, excerpts: this.excerpts, admits }),
      deferred,
      gaps,
      lacking,
    };
  }

  /** The descendants of a table that are outside of its copy, and theirs. */
  private beyond(name: string, copy: Copy): string[] {
    const { links } = this.situation;
    const outside = [...links.descendantsOf(name)].filter((each) => this.copies.get(each) !== copy);
    return outside.flatMap((each) => [each, ...links.descendantsOf(each)]);
  }

  private extractionOf(child: Followed): Pick<Extraction, 'child' | 'traced' | 'events'> {
    return {
      child,
      traced: this.situation.links.tracedColumns(child),
      events: this.shares.get(child.name)?.events,
    };
  }

  private async read(child: Followed): Promise<void> {
    const { job, batch } = this.situation;
    const isSource = this.shares.get(child.name)?.mends ?? false;
    const table = isSource
      ? child.mapping.source
      : await lookUpAgain(endsFor(batch.execution, job.ends).target, child.name);
    const wanted = new Map([...this.wanted].filter(([link]) => link.child === child));
    const extraction = { ...this.extractionOf(child), wanted, base: { table, isSource } };
    this.excerpts.set(child.name, await excerptOf(batch.execution, extraction));
    const sizes = Array.from(this.excerpts.values(), ({ rows, changes }) => rows.length + changes.length);
    if (sizes.reduce((sum, size) => sum + size) > MOST_ROWS) throw tooMany();
  }
}
