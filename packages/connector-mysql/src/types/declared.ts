import { types } from '@millrace/core';
import type { Typed } from './mysql-type.js';
import { bits, boolean, decimal, float, integer, INTEGERS, year } from './numbers.js';
import { binary, json, labelled, padded, printed, stored, text } from './strings.js';
import { moment, time, type Whereabouts } from './times.js';

const SPATIAL = /^(geom|(multi)?(point|linestring|polygon)|vector)/;
const UNESCAPED: Readonly<Record<string, string>> = {
  "''": "'",
  '\\\\': '\\',
  '\\0': '\0',
  '\\n': '\n',
  '\\r': '\r',
};

export interface Circumstances {
  /** TINYINT(1) is BOOLEAN. */
  readonly booleans: boolean;
  readonly whereabouts?: Whereabouts;
}

/** Maps a type as `information_schema` spells it, followed by its COLLATE clause if it has a collation. */
export function declared(name: string, { booleans, whereabouts }: Circumstances): Typed {
  const [, kind = '', ...numbers] = /^(\w+)(?:\((\d+)(?:,(\d+))?\))?/.exec(name) ?? [];
  const [size, scale] = numbers.map((digits) => (digits ? Number(digits) : undefined));
  const collation = / COLLATE (\w+)$/.exec(name)?.[1];
  if (name === 'tinyint(1)' && booleans) return boolean(name);
  if (Object.hasOwn(INTEGERS, kind)) return integer(name, INTEGERS[kind]![name.includes('unsigned') ? 1 : 0]);
  if (kind.endsWith('text')) return text(name, types.string, collation);
  if (kind.endsWith('blob') || kind === 'varbinary') return binary(name);
  if (SPATIAL.test(kind)) return stored(name);
  switch (kind) {
    case 'decimal':
      return decimal(name, size!, scale!);
    case 'float':
    case 'double':
      return float(name, kind === 'float', scale);
    case 'bit':
      return bits(name, size!);
    case 'year':
      return year(name);
    case 'varchar':
      return text(name, types.varchar(size!), collation);
    case 'char':
      return padded(name, size!);
    case 'enum':
    case 'set':
      return labelled(name, labelsOf(name), kind === 'set');
    case 'binary':
      return binary(name, size);
    case 'json':
      return json(name);
    case 'date':
      return moment(name, types.date, whereabouts);
    case 'datetime':
      return moment(name, types.timestamp(size ?? 0), whereabouts);
    case 'timestamp':
      return moment(name, types.timestamptz(size ?? 0), whereabouts);
    case 'time':
      return time(name, size ?? 0);
    case 'uuid':
      return printed(name, types.uuid);
    default:
      return printed(name, { kind: 'opaque', name, comparison: { by: 'text' }, convertsTo: types.string });
  }
}

function labelsOf(name: string): string[] {
  return Array.from(name.matchAll(/'((?:[^'\\]|''|\\.)*)'/gs), ([, label]) =>
    label!.replace(/''|\\./gs, (escape) => UNESCAPED[escape] ?? escape[1]!),
  );
}
