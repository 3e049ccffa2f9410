import { types, type DataType } from '@millrace/core';
import { quoteText } from '../sql.js';
import { CHECKED, COMPLAINT, INEXACT, Misfit, mysqlType, NOT_COMPARED, type Typed } from './mysql-type.js';

const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d(?:\.(\d+))?))?(?:Z|\+00)?$/;
const DURATION = /^-?\d{2,3}:\d\d:\d\d(?:\.(\d+))?$/;
/** MariaDB reaches 2106 from version 11.5, so the server has the last word on a value that is written. */
const TIMESTAMP_RANGE = ['1970-01-01 00:00:01', '2038-01-19 03:14:07'] as const;

/** Says which row a zero date is in. */
export interface Whereabouts {
  /** Such as `column placed of shop.orders`. */
  readonly column: string;
  /** Arguments of CONCAT that give the row's key, such as `id = 7`. */
  readonly row: string;
}

const rounds = (fraction: string | undefined, precision: number): boolean =>
  /[1-9]/.test(fraction?.slice(precision) ?? '');

export function moment(name: string, type: DataType, whereabouts?: Whereabouts): Typed {
  const precision = 'precision' in type ? type.precision : 0;
  const plain = (text: string): string | Misfit => {
    const [, day, clock, fraction] = MOMENT.exec(text) ?? [];
    if (!day) return new Misfit('MySQL has the years 1 to 9999');
    return rounds(fraction, precision)
      ? new Misfit(`${name} would round it`)
      : clock
        ? `${day} ${clock}`
        : day;
  };
  const constant = (text: string): string | Misfit => {
    const value = plain(text);
    return value instanceof Misfit ? value : `'${value}'`;
  };
  return {
    type,
    sql: mysqlType(name, constant, {
      read: whereabouts && ((column) => refusingZeroDates(column, whereabouts)),
      literal(text) {
        const value = plain(text);
        if (value instanceof Misfit) return undefined;
        const [least, most] = TIMESTAMP_RANGE;
        return type.kind === 'timestamptz' && (value < least || value > most) ? undefined : `'${value}'`;
      },
      // To the server a zero date is the earliest of all, and IS NULL too. No DELETE may go by that.
      order: INEXACT,
      equality: INEXACT,
      blursNull: true,
    }),
  };
}

function refusingZeroDates(column: string, whereabouts: Whereabouts): string {
  const text = `CONVERT(${column} USING utf8mb4)`;
  const message = [
    quoteText(`${COMPLAINT}The value '`),
    text,
    quoteText(`' of ${whereabouts.column} is not a date. It is in the row where `),
    whereabouts.row,
  ];
  return `IF(${text} LIKE '%-00%', CONCAT(${message.join(', ')}), ${text}) AS ${CHECKED}`;
}

/** A TIME is a duration of up to 838 hours either way. A plain copy keeps those that are no time of day. */
export function time(name: string, precision: number): Typed {
  const constant = (text: string): string | Misfit => {
    const match = DURATION.exec(text);
    if (!match) return new Misfit('it is no time');
    return rounds(match[1], precision) ? new Misfit(`${name} would round it`) : `'${text}'`;
  };
  return { type: types.time(precision), mayExceedType: true, sql: mysqlType(name, constant, NOT_COMPARED) };
}
