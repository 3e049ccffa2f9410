// Compares types by their spelling, since many of MySQL's have the same type in the engine.
import type { SqlColumn, TypeChange } from '@millrace/jdbc-base';
import { quoteName, quoteText } from '../sql.js';
import { spellingOfType } from '../types/column-for.js';
import { collationOf, labelsOf } from '../types/declared.js';
import { INTEGER_BITS } from '../types/numbers.js';

const LONG_BYTES: Readonly<Partial<Record<string, number>>> = {
  tiny: 2 ** 8 - 1,
  '': 2 ** 16 - 1,
  medium: 2 ** 24 - 1,
  long: 2 ** 32 - 1,
};

interface Shape {
  readonly family: 'exact' | 'text' | 'binary' | 'enum' | 'set' | 'moment' | 'bit' | 'other';
  readonly kind: string;
  readonly size: number;
  readonly scale: number;
  readonly isUnsigned: boolean;
  readonly labels: readonly string[];
  readonly characterSet: string;
}

const FAMILIES: readonly (readonly [RegExp, Shape['family']])[] = [
  [/^((tiny|small|medium|big)?int|decimal)$/, 'exact'],
  [/(char|text)$/, 'text'],
  [/(binary|blob)$/, 'binary'],
  [/^enum$/, 'enum'],
  [/^set$/, 'set'],
  [/^(date|datetime|timestamp)$/, 'moment'],
  [/^bit$/, 'bit'],
];

export function shapeOf(column: SqlColumn): Shape {
  const spelled = spellingOfType(column);
  const [, kind = '', size = 0, scale = 0] = /^(\w+)(?:\((\d+)(?:,(\d+))?\))?/.exec(spelled) ?? [];
  const family =
    column.type.kind === 'json' ? 'other' : (FAMILIES.find(([form]) => form.test(kind))?.[1] ?? 'other');
  return {
    family,
    kind,
    size: Number(size),
    scale: Number(scale),
    isUnsigned: family === 'exact' && spelled.includes('unsigned'),
    labels: labelsOf(spelled),
    characterSet: (collationOf(spelled) ?? 'utf8mb4').split('_')[0]!.replace('mb3', ''),
  };
}

/** Undefined where the engine's types tell as much. */
export function compareTypes(
  current: SqlColumn,
  wanted: SqlColumn,
  isSameSystem: boolean,
): TypeChange | undefined {
  const [has, wants] = [shapeOf(current), shapeOf(wanted)];
  const isLabelled = has.family === 'enum' || has.family === 'set';
  // What another system's source would get does not overrule somebody's choice of an ENUM or a TIMESTAMP.
  if (isLabelled && wants.family === 'text') return isSameSystem && holds(wants, has) ? 'wider' : 'same';
  if (has.family !== wants.family || has.family === 'other') return undefined;
  if (!isSameSystem && has.kind === 'timestamp' && wants.size <= has.size) return 'same';
  const compared = isSameSystem ? wants : { ...wants, characterSet: has.characterSet };
  const [widens, narrows] = [holds(compared, has), holds(has, compared)];
  // The labels' order is their order in a sort, and in the text of a SET.
  if (widens && narrows) return has.labels.join('\0') === wants.labels.join('\0') ? 'same' : 'wider';
  return widens ? 'wider' : narrows ? 'narrower' : 'other';
}

function holds(outer: Shape, inner: Shape): boolean {
  if (outer.characterSet !== inner.characterSet && outer.characterSet !== 'utf8mb4') return false;
  switch (outer.family) {
    case 'exact':
      return (
        (inner.isUnsigned || !outer.isUnsigned) &&
        inner.scale <= outer.scale &&
        greatest(inner) <= greatest(outer)
      );
    case 'enum':
    case 'set':
      return inner.labels.every((label) => outer.labels.includes(label));
    case 'moment':
      return inner.size <= outer.size && (outer.kind === inner.kind || outer.kind === 'datetime');
    case 'text':
    case 'binary': {
      // A CHAR drops trailing spaces, and a BINARY pads.
      if (outer.kind === 'binary') return inner.kind === 'binary' && inner.size === outer.size;
      if (outer.kind === 'char') return inner.kind === 'char' && inner.size <= outer.size;
      const [room, bytes] = [longBytes(outer), longBytes(inner)];
      const length = inner.labels.length > 0 ? inner.labels.join(',').length : inner.size;
      if (room === undefined) return (bytes ?? length) <= outer.size;
      return (bytes ?? length * (outer.family === 'text' ? 4 : 1)) <= room;
    }
    default:
      return inner.size <= outer.size;
  }
}

function longBytes({ kind }: Shape): number | undefined {
  const prefix = /^(\w*)(text|blob)$/.exec(kind)?.[1];
  return prefix === undefined ? undefined : LONG_BYTES[prefix];
}

function greatest({ kind, size, scale, isUnsigned }: Shape): bigint {
  const bits = INTEGER_BITS[kind];
  return (bits ? 2n ** BigInt(bits - Number(!isUnsigned)) : 10n ** BigInt(size - scale)) - 1n;
}

/** In strict mode the server refuses a value that is out of range. These find what it would round, cut or fold. */
export function misfits(current: SqlColumn, wanted: SqlColumn): string | undefined {
  const [has, wants, column] = [shapeOf(current), shapeOf(wanted), quoteName(current.name)];
  if (wants.family === 'enum' && (has.family === 'enum' || has.family === 'text'))
    return `CAST(CONVERT(${column} USING utf8mb4) AS BINARY) NOT IN (${wants.labels.map(quoteText).join(', ')})`;
  if (has.kind === 'decimal' && wants.family === 'text')
    return `CHAR_LENGTH(${column}) > ${longBytes(wants) ?? wants.size}`;
  if (has.family !== wants.family) return undefined;
  if (wants.family === 'exact') return `${column} <> ROUND(${column}, ${wants.scale})`;
  if (wants.family === 'moment')
    return `${column} <> CAST(${column} AS ${wants.kind === 'date' ? 'DATE' : `DATETIME(${wants.size})`})`;
  if (wants.kind === 'char') return `CHAR_LENGTH(${column}) > ${wants.size} OR ${column} LIKE '% '`;
  if (wants.kind === 'binary') return `LENGTH(${column}) <> ${wants.size}`;
  if (wants.family !== 'text' && wants.family !== 'binary') return undefined;
  const bytes = longBytes(wants);
  return bytes === undefined ? `CHAR_LENGTH(${column}) > ${wants.size}` : `LENGTH(${column}) > ${bytes}`;
}
