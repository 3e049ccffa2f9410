import { displayName, hasCode, isCarriedAsText, isFloat, isNumber, types, type Column } from '@millrace/core';
import type { Environment } from '../catalog/environment.js';
import { mayHoldMinusZero } from '../plan/key-types.js';
import { callOf } from '../query/build.js';
import { compilationOf } from '../query/compile/compilation.js';
import { keyOf } from '../query/compile/keys.js';
import { cellsOf } from '../query/compile/profile.js';
import { storedValue } from '../query/compile/relations.js';
import type { Expression, Slot } from '../query/tree.js';

/** How the values of a key column are told apart. */
export interface KeyEquality {
  /** SQL that is equal for equal values. */
  readonly sql: string;
  /** Wraps each side of the `=` that finds a key's row. */
  readonly operand: (value: Expression) => Expression;
}

const TRAILING_ZEROS = [String.raw`^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$`, String.raw`\1\2`] as const;

const asText = (value: Expression): Expression => ({
  kind: 'cast',
  type: types.string,
  try: false,
  args: [value],
});

const asNumeral = (value: Expression): Expression =>
  callOf(
    'regexp_replace',
    asText(value),
    ...TRAILING_ZEROS.map((text): Expression => ({ kind: 'value', value: text, type: types.string })),
  );

/** A number that is carried as text, since it may be NaN or have more than 38 digits. */
function isNumeral({ stored }: Slot): boolean {
  return isCarriedAsText(stored!.column) && isNumber(stored!.column.type);
}

/** SQL that is equal only for the very same value. */
export function identityOf(sql: string, { type }: Column): string {
  return mayHoldMinusZero(type) ? `CAST(${sql} AS VARCHAR)` : sql;
}

/**
 * The equality of the target's key column `slot`, whose new values are in the `column` of `table`. It is the type's
 * own. Where the engine cannot compute that, it is the equality of the texts.
 */
export async function keyEquality(
  env: Environment,
  slot: Slot,
  table: string,
  column: string,
): Promise<KeyEquality> {
  const own = await ownEquality(env, slot, table, column);
  if (own) return own;
  const { label } = slot.stored!.read.bound;
  env.warn(
    `The key ${displayName(slot.name)} of ${label} is compared by its text. A record finds its row only if it spells the key as that table prints it.`,
  );
  return { sql: column, operand: asText };
}

/** Wraps each side of the comparison that finds a value in a table with no key, where `Ann` is not `ann`. */
export async function valueOperand(
  env: Environment,
  slot: Slot,
  table: string,
  column: string,
): Promise<KeyEquality['operand']> {
  const { type } = slot.stored!.column;
  if (isNumeral(slot)) return asNumeral;
  if (isFloat(type) || (type.kind === 'opaque' && type.comparison)) return asText;
  return (await ownEquality(env, slot, table, column))?.operand ?? asText;
}

async function ownEquality(
  env: Environment,
  slot: Slot,
  table: string,
  column: string,
): Promise<KeyEquality | undefined> {
  const stored = storedValue(slot, env.runtime);
  const value = { ...stored, sql: column, verbatim: false, cells: [cellsOf(env.runtime, table, column)] };
  try {
    const sql = await keyOf(compilationOf(env), value, false);
    if (isNumeral(slot)) await env.runtime.query(`SELECT max(${sql}) FROM ${table}`);
    // Adding zero makes one key of zero and minus zero, and leaves the column itself as it is.
    return { sql: isFloat(value.type) ? `${sql} + 0` : sql, operand: (operand) => operand };
  } catch (error) {
    if (!hasCode(error, isNumeral(slot) ? 'INVALID_VALUE' : 'NOT_SUPPORTED')) throw error;
  }
  if (!isNumeral(slot)) return undefined;
  return { sql: `regexp_replace(${column}, '${TRAILING_ZEROS.join("', '")}')`, operand: asNumeral };
}
