import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { Services, waitUntil } from '../../../launcher/index.js';
import { IS_SHORT } from '../../../launcher/selection.js';
import { rounds, SEED, seededRandom } from '../../../support/seed.js';
import { startProxy } from '../../chaos/proxy.js';
import { judge, turnsOf, type Look } from './bank.js';
import { millrace, type Follower } from './follower.js';
import { openTarget, type Target, type TARGET_KINDS } from './targets.js';

/** A database that has the bank's tables, freshly filled. */
export interface Source {
  readonly url: string;
  /** The schema of the tables. */
  readonly schema: string;
  /** The rows of `lookSql`. */
  look(): Promise<unknown[][]>;
  /** Starts the bank's transactions, which outlast a crash of the server. Gives a function that stops them. */
  load(): () => Promise<void>;
  crash(): Promise<void>;
  /** The tables that a crash of the source may cause to be compared. Any other comparison could hide a fault. */
  readonly comparedAfterCrash?: readonly string[];
}

export const ORDEAL_TIMEOUT = IS_SHORT ? 300_000 : 7_200_000;

type Fault =
  'kill' | 'kill at start' | 'cut source' | 'cut target' | 'rival' | 'crash source' | 'crash target';

/** The kills, with the other faults strewn among them. */
function faultsFor({ url }: Target, random: () => number): Fault[] {
  const kills = rounds(IS_SHORT ? (url ? 3 : 2) : 200);
  const passing: Fault[] = ['cut source', 'rival', ...(url ? ['cut target' as const] : [])];
  const faults: Fault[] = [
    ...Array.from({ length: kills }, (_, index): Fault => (index % 4 === 1 ? 'kill at start' : 'kill')),
    ...Array.from({ length: Math.ceil(kills / 20) }, () => passing).flat(),
    ...(url || !IS_SHORT ? ['crash source' as const] : []),
    ...(url ? ['crash target' as const] : []),
  ];
  return faults
    .map((fault) => ({ fault, place: random() }))
    .sort((left, right) => left.place - right.place)
    .map(({ fault }) => fault);
}

/**
 * Follows the source under load and through every fault. Every look at the target must balance and never go back, no table
 * may need comparing, and the copy must end equal.
 */
export async function runOrdeal(source: Source, kind: (typeof TARGET_KINDS)[number]): Promise<void> {
  const dir = await mkdtemp(join(tmpdir(), 'millrace-follow-'));
  const closing: (() => unknown)[] = [() => rm(dir, { recursive: true, force: true })];
  const followers: Follower[] = [];
  try {
    const servers = new Services({ own: true });
    closing.push(() => servers.close());
    const target = await openTarget(kind, servers, dir);
    closing.push(target.close);
    const [toSource, toTarget] = [
      await startProxy(source.url),
      target.url ? await startProxy(target.url) : undefined,
    ];
    closing.push(toSource.close, () => toTarget?.close());
    const ends = [`${toSource.url.replace(/\?.*/, '')}#${source.schema}`, target.address(toTarget?.url)];
    const start = (...more: string[]) => {
      followers.push(
        millrace(
          dir,
          'sync',
          ...ends,
          '--set',
          'execution.checkpointing.interval=100 ms',
          '--log-format',
          'json',
          ...more,
        ),
      );
      return followers.at(-1)!;
    };
    closing.push(() => Promise.all(followers.map((each) => each.kill())));
    const stopLoad = source.load();
    closing.push(stopLoad);

    const random = seededRandom(SEED);
    // The first copy is killed too.
    let follower = start();
    const isRunning = () => {
      if (follower.status !== undefined)
        throw new Error(`The job has ended with ${follower.status}:\n${follower.output}`);
    };
    await waitUntil('the copy begins', () => follower.output.includes('"Copying'), { check: isRunning });
    await setTimeout(random() * 300);
    await follower.kill();
    follower = start();
    await waitUntil('the copy is followed', () => follower.output.includes('Following'), {
      check: isRunning,
    });
    const firstCopies = followers.length;
    const firstOutput = follower.output.length;

    let last: Look | undefined;
    const look = async () => {
      const now = judge(await target.look(), target.isAtomic);
      for (const [table, turns] of Object.entries(last ?? {}))
        if (turns.some((turn, branch) => turn > now[table]![branch]!))
          throw new Error(`${table} has gone back`);
      return turnsOf((last = now));
    };
    const lookUntil = async (isDone: (turns: number) => boolean) => {
      for (
        const deadline = Date.now() + 90_000;
        !isDone(await look());
        await setTimeout(target.isAtomic ? 100 : 300)
      ) {
        isRunning();
        if (Date.now() > deadline) throw new Error('The copy stands still');
      }
    };
    const advance = async () => {
      const before = await look();
      await lookUntil((turns) => turns > before);
    };
    const inflict: Record<Fault, () => unknown> = {
      kill: () => follower.kill().then(() => (follower = start())),
      async 'kill at start'() {
        await inflict.kill();
        await setTimeout(300 + random() * 1500);
        await inflict.kill();
      },
      'cut source': toSource.cutAll,
      'cut target': () => toTarget!.cutAll(),
      async rival() {
        const older = follower;
        follower = start();
        await lookUntil(() => older.status !== undefined);
        expect([older.status, older.output]).toEqual([1, expect.stringContaining('has taken the job')]);
      },
      'crash source': () => source.crash(),
      'crash target': () => target.crash!(),
    };
    for (const fault of faultsFor(target, random)) {
      await advance();
      await setTimeout(random() * 300);
      await look();
      await inflict[fault]();
    }
    await advance();

    await stopLoad();
    const final = judge(await source.look(), true);
    await lookUntil((turns) => turns >= turnsOf(final));
    expect(last).toEqual(final);
    expect(await follower.kill('SIGTERM')).toBe(143);
    const comparison = millrace(dir, 'compare', `${source.url}#${source.schema}`, target.address());
    expect([await comparison.ended, comparison.output]).toEqual([0, expect.any(String)]);

    const outputs = [
      followers[firstCopies - 1]!.output.slice(firstOutput),
      ...followers.slice(firstCopies).map(({ output }) => output),
    ];
    const isExcused = (line: string) =>
      (line.match(/pgbench_\w+/g) ?? ['all']).every((table) => source.comparedAfterCrash?.includes(table));
    const mendings = outputs
      .join('\n')
      .split('\n')
      .filter((line) => /must be compared|"Copying|Comparing|POSITION_LOST/.test(line));
    expect(mendings.filter((line) => !isExcused(line))).toEqual([]);
  } catch (error) {
    console.error(
      followers
        .slice(-3)
        .map(({ output }) => output.replaceAll(/.*"event":"progress".*\n/g, '').slice(-3000))
        .join('\n---\n'),
    );
    throw error;
  } finally {
    for (const close of closing.reverse()) await close();
  }
}
