import { types } from '@millrace/core';
import { binaryFloat, BOOLEAN, float, number } from './numbers.js';
import type { Typed } from './oracle-type.js';
import { interval, JSON_TYPE, readOnly, rowid } from './others.js';
import { BLOB, characters, clob, raw, type CharacterFacts } from './strings.js';
import { DATE, timestamp } from './times.js';

export const SYSTEM = 'oracle';

/** Maps a type as CREATE TABLE spells it, with every length and precision stated. */
export function declared(
  spelled: string,
  column: string,
  facts: Omit<CharacterFacts, 'length' | 'unit'> = {},
): Typed {
  const [first, second] = Array.from(spelled.matchAll(/[(,](-?\d+|\*)/g), ([, text]) =>
    text === '*' ? undefined : Number(text),
  );
  const kind = spelled.replace(/\(.*?\)/g, '');
  switch (kind) {
    case 'NUMBER':
      return number(first, second);
    case 'FLOAT':
      return float(first!);
    case 'BINARY_FLOAT':
    case 'BINARY_DOUBLE':
      return binaryFloat(kind);
    case 'BOOLEAN':
      return BOOLEAN;
    case 'VARCHAR2':
    case 'CHAR':
      return characters(kind, {
        ...facts,
        length: first!,
        unit: spelled.endsWith('CHAR)') ? 'CHAR' : 'BYTE',
      });
    case 'NVARCHAR2':
    case 'NCHAR':
      return characters(kind, { ...facts, length: first!, unit: '' });
    case 'CLOB':
    case 'NCLOB':
      return clob(kind);
    case 'RAW':
      return raw(first!);
    case 'BLOB':
      return BLOB;
    case 'DATE':
      return DATE;
    case 'TIMESTAMP':
      return timestamp(first!);
    case 'TIMESTAMP WITH TIME ZONE':
      return timestamp(first!, 'TIME ZONE');
    case 'TIMESTAMP WITH LOCAL TIME ZONE':
      return timestamp(first!, 'LOCAL TIME ZONE');
    case 'INTERVAL YEAR TO MONTH':
    case 'INTERVAL DAY TO SECOND':
      return interval(spelled);
    case 'ROWID':
    case 'UROWID':
      return rowid(kind);
    case 'JSON':
      return JSON_TYPE;
    case 'LONG':
      return readOnly(kind, column, { type: types.string });
    case 'LONG RAW':
      return readOnly(kind, column, { type: types.binary });
    case 'XMLTYPE':
      return readOnly(kind, column, { type: types.string }, (xml) => `XMLSERIALIZE(CONTENT ${xml} AS CLOB)`);
    default:
      return readOnly(spelled, column);
  }
}

/** A new table gets a writable type in place of the others. */
export function isWritable({ sql }: Typed): boolean {
  return sql.staged === undefined || sql.name === 'JSON';
}
