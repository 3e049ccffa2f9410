import { setImmediate, setTimeout } from 'node:timers/promises';
import { cancelled } from '../errors.js';

/** Rejects with `CANCELLED` as soon as the signal aborts. */
export async function sleep(milliseconds: number, signal: AbortSignal): Promise<void> {
  await setTimeout(milliseconds, undefined, { signal }).catch(() => {
    throw cancelled(signal);
  });
}

/** Rejects with `CANCELLED` if the signal aborts from now on, and leaves the work running. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(cancelled(signal));
    signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** The pause after the given failed attempt, counted from 1. Jitter keeps rivals from meeting again. */
export function backoff(attempt: number, initial = 50, longest = 5000): number {
  return Math.min(longest, initial * 2 ** (attempt - 1)) * (0.5 + Math.random() / 2);
}

/** What an attempt gives to have `withBackoff` pause and call it again. */
export const AGAIN: unique symbol = Symbol('again');

export interface Pacing {
  /** Without one, the pauses cannot be cancelled, as in a commit that must learn its outcome. */
  readonly signal?: AbortSignal;
  /** The first and the longest pause, in milliseconds. */
  readonly initial?: number;
  readonly longest?: number;
}

/**
 * Repeats an attempt, with growing pauses, until it gives something other than `AGAIN` or throws.
 *
 * @example
 * const lock = await withBackoff({ signal }, async (attempt) => (await tryLock()) ?? (attempt < 5 ? AGAIN : fail()));
 */
export async function withBackoff<Result>(
  { signal = new AbortController().signal, initial, longest }: Pacing,
  attempt: (number: number) => Promise<Result | typeof AGAIN>,
): Promise<Result> {
  for (let number = 1; ; number++) {
    const result = await attempt(number);
    if (result !== AGAIN) return result;
    await sleep(backoff(number, initial, longest), signal);
  }
}

/**
 * Repeats work that fails, with growing pauses, for as long as `mayRetry` allows. Attempts are counted from 1.
 *
 * @example
 * const reply = await withRetries({ signal }, send, (error, attempt) => attempt < 5 && isRetryable(error));
 */
export function withRetries<Result>(
  pacing: Pacing,
  work: (attempt: number) => Promise<Result>,
  mayRetry: (error: unknown, attempt: number) => boolean,
): Promise<Result> {
  return withBackoff<Result>(pacing, (attempt) =>
    work(attempt).catch((error: unknown) => {
      if (mayRetry(error, attempt)) return AGAIN;
      throw error;
    }),
  );
}

/**
 * Maps with at most `limit` calls under way. After a failure it starts no more, and it waits for those
 * under way before it throws, so that the caller's clean-up never races with them.
 */
export async function mapConcurrently<Item, Result>(
  items: readonly Item[],
  limit: number,
  work: (item: Item, index: number) => Promise<Result>,
): Promise<Result[]> {
  const results = new Array<Result>(items.length);
  const failures: unknown[] = [];
  let next = 0;
  const worker = async (): Promise<void> => {
    while (failures.length === 0 && next < items.length) {
      const index = next++;
      try {
        results[index] = await work(items[index] as Item, index);
      } catch (error) {
        failures.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.max(1, Math.min(limit, items.length)) }, worker));
  if (failures.length > 0) throw failures[0];
  return results;
}

/** Starts the work at the first call, and shares its result. A failure is not kept, so a retry works. */
export function once<T>(work: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () =>
    (result ??= work().catch((error: unknown) => {
      result = undefined;
      throw error;
    }));
}

/** Milliseconds. */
const TIME_SLICE = 10;
let slice: { readonly start: number; readonly end: Promise<void> } | undefined;

/** Await it in a long loop. Now and then it lets the event loop run, which a promise that is already settled does not. */
export function yieldIfBusy(): Promise<void> | undefined {
  const now = performance.now();
  slice ??= { start: now, end: setImmediate().then(() => (slice = undefined)) };
  return now - slice.start < TIME_SLICE ? undefined : slice.end.then(yieldIfBusy);
}
