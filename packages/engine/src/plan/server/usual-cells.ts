// A file's cell that is already a value's text form needs no conversion on its way to a database.
import { asDecimal, wholeDigits, type Column, type DataType } from '@millrace/core';
import type { Typed } from '../../query/compile/typed.js';

/** If `pattern` matches every `cell` that is not NULL, `text` gives the text forms of the converted values. */
export interface UsualCells {
  readonly cell: string;
  readonly pattern: string;
  readonly text: string;
}

const MONTH_AND_DAY = String.raw`(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31`;
const LEAP_YEAR = String.raw`[1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00`;
const DAY = String.raw`([1-9]\d{3}-(${MONTH_AND_DAY})|(${LEAP_YEAR})-02-29)`;
const CLOCK = String.raw`([01]\d|2[0-3]):[0-5]\d:[0-5]\d`;
/** Later years and finer times do not fit 64 bits of nanoseconds. */
const FINEST = 6;

const whole = (digits: number): string => (digits > 0 ? String.raw`-?(0|[1-9]\d{0,${digits - 1}})` : '-?0');
const fraction = (digits: number): string => (digits > 0 ? String.raw`(\.\d{1,${digits}})?` : '');

function patternOf(type: DataType): string | undefined {
  switch (type.kind) {
    case 'tinyint':
    case 'smallint':
    case 'integer':
    case 'bigint':
      // Not every number with the type's most digits fits it.
      return whole(wholeDigits(asDecimal(type)) - 1);
    case 'decimal':
      return whole(wholeDigits(type)) + fraction(type.scale);
    case 'double':
      return whole(17) + fraction(20);
    case 'boolean':
      return 'true|false|t|f';
    case 'uuid':
      return '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}';
    case 'date':
      return DAY;
    case 'timestamp':
    case 'timestamptz': {
      const zone = type.kind === 'timestamp' ? '' : String.raw`(Z|\+00|\+00:00)`;
      return type.precision > FINEST ? undefined : `${DAY}[ T]${CLOCK}${fraction(type.precision)}${zone}`;
    }
    default:
      return undefined;
  }
}

function textOf(cell: string, { kind }: DataType): string {
  if (kind === 'boolean') return `CASE WHEN ${cell} ^@ 't' THEN 'true' WHEN ${cell} ^@ 'f' THEN 'false' END`;
  if (kind === 'timestamp') return `replace(${cell}, 'T', ' ')`;
  if (kind !== 'timestamptz') return cell;
  return `CASE WHEN ${cell} LIKE '__________ %+00' THEN ${cell} ELSE replace(replace(replace(${cell}, 'T', ' '), 'Z', '+00'), '+00:00', '+00') END`;
}

export function usualCells({ sql, type, column: source }: Typed, column: Column): UsualCells | undefined {
  const isPlainCell = type.kind === 'untyped' && type.cells === 'text' && !type.respell && !source?.textFor;
  const pattern = isPlainCell && !column.inexactTexts ? patternOf(column.type) : undefined;
  return pattern === undefined ? undefined : { cell: sql, pattern, text: textOf(sql, column.type) };
}
