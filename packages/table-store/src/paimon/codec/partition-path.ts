import { MillraceError, typeName, type DataType } from '@millrace/core';
import { fromDatum, type Datum } from '../../data/datum.js';
import { NANOS_PER_MILLI } from './binary-row.js';

export interface PartitionNaming {
  readonly defaultName: string;
  /** Print Paimon's internal value, such as a date's number of days. */
  readonly legacy: boolean;
}

/** What Java's `Character.isWhitespace` accepts, as the inside of a character class. */
export const JAVA_WHITESPACE = '\t-\r\x1c-\x20\u1680\u2000-\u2006\u2008-\u200a\u2028\u2029\u205f\u3000';

const BLANK = new RegExp(`^[${JAVA_WHITESPACE}]*$`);
// eslint-disable-next-line no-control-regex
const ESCAPED = /[\x00-\x1f\x7f"#%'*/:=?\\{}[\]^]/g;

/** `k=v`. No file records it, so it must be the very text that Java Paimon makes. */
export function partitionDirectory(
  name: string,
  datum: Datum | null,
  type: DataType,
  naming: PartitionNaming,
): string {
  const text = datum === null ? '' : javaText(datum, type, naming.legacy);
  return `${escape(name)}=${escape(BLANK.test(text) ? naming.defaultName : text)}`;
}

function escape(text: string): string {
  return text.replace(
    ESCAPED,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`,
  );
}

/** Java's text for the others depends on its release or its time zone. */
export function checkPartitionType(type: DataType, legacy: boolean): void {
  const never = ['real', 'double', 'binary', 'array', 'map', 'row'];
  if (!never.includes(type.kind) && (legacy || (type.kind !== 'time' && type.kind !== 'timestamptz'))) return;
  const when = never.includes(type.kind) ? '' : " with 'partition.legacy-name' = 'false'";
  throw new MillraceError(
    'NOT_SUPPORTED',
    `Partitioning a Paimon table by a ${typeName(type)} column${when} is not supported`,
  );
}

function javaText(datum: Datum, type: DataType, legacy: boolean): string {
  const text = `${fromDatum(datum, type) as string | number | bigint | boolean}`;
  switch (type.kind) {
    case 'date':
      return legacy ? `${datum as number}` : text;
    case 'time':
      return `${(datum as bigint) / NANOS_PER_MILLI}`;
    case 'timestamp':
    case 'timestamptz': {
      const [moment = '', fraction = ''] = text
        .replace(/^([+-])0{1,2}/, '$1')
        .replace('Z', '')
        .split('.');
      const digits = legacy ? Math.ceil(fraction.length / 3) * 3 : type.precision;
      if (digits > 0) return `${legacy ? moment : moment.replace('T', ' ')}.${fraction.padEnd(digits, '0')}`;
      return legacy ? moment.replace(/:00$/, '') : moment.replace('T', ' ');
    }
    default:
      return text;
  }
}
