// A checked conversion fails by `error()`, which DuckDB takes for volatile. It runs a correlated subquery with such a part
// for each outer row and not for each distinct value, and numbers those rows before it applies WHERE, even to a cross join.
import { hasCode, type DataType } from '@millrace/core';
import { allOf } from '../build.js';
import type { Expression } from '../tree.js';
import { conjunctsOf, contains, isCorrelated } from '../walk.js';
import { nameOf, type Compilation } from './compilation.js';
import { convert } from './convert.js';
import { compileCondition } from './expressions.js';
import type { Conversion } from './parse-text.js';
import { stagedRows, storedValue } from './relations.js';
import type { Typed } from './typed.js';

/** Compiles a correlated query with no check on a stored column whose every value has been seen to convert. */
export async function withProvenConversions(
  compilation: Compilation,
  compile: (compilation: Compilation) => Promise<string>,
): Promise<string> {
  // A write's target is left out, since a job's earlier records can put other values in its slots.
  const reads = [...compilation.plan.reads].filter((read) => compilation.staged.has(read));
  const slots = new Map(reads.flatMap((read) => read.slots.map((slot) => [slot.id, slot] as const)));
  const proofOf = (cell: Typed, type: DataType, mode: Conversion['mode']): string | undefined => {
    const slot = slots.get(cell.subject?.origin ?? NaN);
    if (!slot || !cell.carried) return undefined;
    const { runtime, settings } = compilation;
    const stored = storedValue(slot, runtime);
    if (stored.type !== cell.type) return undefined;
    const checked = convert({ runtime, settings }, stored, type, { mode });
    if (checked === nameOf(slot)) return undefined;
    return `SELECT count(${checked}) AS n FROM ${stagedRows(compilation, slot.stored!.read)}`;
  };
  const proofs = new Set<string>();
  const failed = new Set<string>();
  const trusting: Compilation = {
    ...compilation,
    isProven(cell, type, mode) {
      const proof = proofOf(cell, type, mode);
      return proof !== undefined && !failed.has(proof) && Boolean(proofs.add(proof));
    },
  };
  const sql = await compile(trusting);
  for (const proof of proofs) {
    await compilation.runtime.query(proof).catch((error: unknown) => {
      if (!hasCode(error, 'INVALID_VALUE')) throw error;
      failed.add(proof);
    });
  }
  return failed.size === 0 ? sql : compile(trusting);
}

export function hasCorrelatedSubquery(expression: Expression): boolean {
  return contains(expression, (part) => part.kind === 'subquery' && isCorrelated(part.query));
}

/** SQL for `from WHERE condition`, in which the other terms come before any correlated subquery. */
export async function compileFiltered(
  compilation: Compilation,
  from: string,
  condition: Expression,
): Promise<string> {
  const terms = conjunctsOf(condition);
  const late = terms.filter(hasCorrelatedSubquery);
  const early = allOf(terms.filter((term) => !late.includes(term)));
  // An export asks for the type of the condition as it was written.
  if (late.length === 0 || !early || compilation.typed)
    return `${from} WHERE ${await compileCondition(compilation, condition)}`;
  const joined = `SELECT * FROM ${from} WHERE ${await compileCondition(compilation, early)}`;
  return `(${joined}) WHERE ${await compileCondition(compilation, allOf(late)!)}`;
}
