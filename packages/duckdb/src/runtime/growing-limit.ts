import { availableParallelism, totalmem } from 'node:os';

const MEBIBYTE = 2 ** 20;
/** Each of DuckDB's threads has buffers of its own, which cannot spill. */
export const PER_THREAD = 32 * MEBIBYTE;

/** It takes the lowest limit to what a large join needs, in one step. */
const LEAST_GROWTH = 128 * MEBIBYTE;

/** What Node, and DuckDB outside its limit, may need. */
const RESERVE = 320 * MEBIBYTE;

/** In bytes. It follows the container's limit, where there is one. */
export function defaultLimit(): number {
  const memory = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return Math.floor(Math.max(3 * PER_THREAD, Math.min(0.8 * memory, memory - RESERVE)));
}

/** A memory limit that starts low, so that large work spills to disk, and grows only for a query that cannot. */
export class GrowingLimit {
  private readonly most = defaultLimit();
  bytes = Math.min(this.most, PER_THREAD * Math.min(8, Math.max(2, availableParallelism())));

  /** False if there is no more than `outgrown` to give. Queries that fail together raise it once. */
  growPast(outgrown: number): boolean {
    if (this.bytes === outgrown)
      this.bytes = Math.min(this.most, outgrown + Math.max(outgrown, LEAST_GROWTH));
    return this.bytes > outgrown;
  }
}
