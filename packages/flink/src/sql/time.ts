import { flinkRefusal, types, type DataType } from '@millrace/core';
import type { tree } from '@millrace/engine';
import { cast } from './text.js';

const SECONDS: Readonly<Record<string, number>> = {
  second: 1,
  minute: 60,
  hour: 3600,
  day: 86_400,
  week: 604_800,
};
const MONTHS: Readonly<Record<string, number>> = { month: 1, quarter: 3, year: 12 };
const DAY = 86_400;
/** The origin that TUMBLE gives to `time_bucket`. */
const EPOCH = '1970-01-01T00:00:00';

export interface Interval {
  readonly unit: 'SECOND' | 'MONTH';
  readonly count: number;
}

/** Reads `INTERVAL '5 minutes'` and `INTERVAL 5 MINUTE`. */
export function intervalOf(expression: tree.Expression): Interval | undefined {
  const written =
    expression.kind === 'cast' && expression.type === 'INTERVAL'
      ? constantIn(expression)
      : expression.kind === 'call' && expression.name.startsWith('to_') && expression.args[0]
        ? `${constantIn(expression.args[0])} ${expression.name.slice('to_'.length)}`
        : undefined;
  const [, count, unit = ''] = /^\s*(-?\d{1,9})\s*([a-z]+?)s?\s*$/.exec(written?.toLowerCase() ?? '') ?? [];
  const interval: Interval | undefined = Object.hasOwn(SECONDS, unit)
    ? { unit: 'SECOND', count: Number(count) * SECONDS[unit]! }
    : Object.hasOwn(MONTHS, unit)
      ? { unit: 'MONTH', count: Number(count) * MONTHS[unit]! }
      : undefined;
  return interval && Math.abs(interval.count) < 2 ** 31 ? interval : undefined;
}

/** The parser wraps an interval's amount in casts and `trunc`. */
function constantIn(expression: tree.Expression): string | undefined {
  if (expression.kind === 'string' || expression.kind === 'number') return expression.text;
  const wraps = expression.kind === 'cast' || (expression.kind === 'call' && expression.name === 'trunc');
  return wraps && expression.args[0] ? constantIn(expression.args[0]) : undefined;
}

/** In seconds. Flink counts windows from 1970, and `time_bucket` by default from 2000. */
export function bucketWidth({ args }: tree.Call): number {
  const [width, origin] = [intervalOf(args[0]!), args[2]];
  if (width?.unit !== 'SECOND' || width.count <= 0)
    throw flinkRefusal(
      'have a window whose width is anything but whole seconds, minutes, hours, days or weeks',
    );
  if (origin ? origin.kind === 'value' && origin.value === EPOCH : DAY % width.count === 0)
    return width.count;
  throw flinkRefusal(
    'compute time_bucket with an origin, or with a width that does not divide a day. Use TUMBLE.',
  );
}

/** Whether it is sure to give a time with no fraction of a second. */
export function isWholeSeconds(expression: tree.Expression): boolean {
  if (expression.kind !== 'call') return false;
  const { name, args } = expression;
  return (
    name === 'time_bucket' ||
    name === 'date_trunc' ||
    ((name === '+' || name === '-') && isWholeSeconds(args[0]!))
  );
}

/** The time on the clock, which for an instant is that of UTC. */
export function wallClock(sql: string, type: DataType): string {
  return type.kind === 'timestamp'
    ? sql
    : cast(sql, types.timestamp('precision' in type ? type.precision : 6));
}

/** Flink's HOUR, FLOOR and casts round towards 1970, and so are wrong before it. Its formats are right. */
export function formatted(timestamp: string, pattern: string, type: DataType): string {
  return cast(`DATE_FORMAT(${timestamp}, '${pattern}')`, type);
}

export const dateOf = (timestamp: string): string => formatted(timestamp, 'uuuu-MM-dd', types.date);

const STARTS: Readonly<Record<string, string>> = {
  year: 'uuuu-01-01 00:00:00',
  month: 'uuuu-MM-01 00:00:00',
  day: 'uuuu-MM-dd 00:00:00',
  hour: 'uuuu-MM-dd HH:00:00',
  minute: 'uuuu-MM-dd HH:mm:00',
  second: 'uuuu-MM-dd HH:mm:ss',
};

export function truncated(unit: string, timestamp: string): string {
  if (Object.hasOwn(STARTS, unit)) return formatted(timestamp, STARTS[unit]!, types.timestamp(3));
  if (unit === 'quarter') return cast(`FLOOR(${dateOf(timestamp)} TO QUARTER)`, types.timestamp(3));
  throw flinkRefusal(`truncate a time to '${unit}'`);
}

/** To at most three digits, which is as fine as Flink's intervals are. */
export function rounded(timestamp: string, digits: number): string {
  const pattern = STARTS.second + (digits > 0 ? `.${'S'.repeat(digits)}` : '');
  const down = formatted(timestamp, pattern, types.timestamp(3));
  const next = `MOD(${formatted(timestamp, 'S'.repeat(digits + 1), types.integer)}, 10)`;
  return `CASE WHEN ${next} < 5 THEN ${down} ELSE ${down} + INTERVAL '${1 / 10 ** digits}' SECOND(1, 3) END`;
}

/** Counts whole widths from 1970. */
export function bucketStart(timestamp: string, width: number): string {
  const unit = Object.keys(STARTS).find((each) => SECONDS[each] === width);
  if (unit) return truncated(unit, timestamp);
  const midnight = truncated('day', timestamp);
  const seconds = `TIMESTAMPDIFF(SECOND, ${midnight}, ${timestamp})`;
  if (DAY % width === 0) return `TIMESTAMPADD(SECOND, ${seconds} / ${width} * ${width}, ${midnight})`;
  const days = cast(`TIMESTAMPDIFF(DAY, DATE '1970-01-01', ${dateOf(timestamp)})`, types.bigint);
  const wide = cast(String(width), types.bigint);
  const into = cast(`MOD(MOD(${days} * ${DAY} + ${seconds}, ${wide}) + ${wide}, ${wide})`, types.integer);
  return `TIMESTAMPADD(SECOND, - ${into}, ${truncated('second', timestamp)})`;
}

export function intervalSql(seconds: number): string {
  const unit =
    ['day', 'hour', 'minute'].find((each) => seconds > 0 && seconds % SECONDS[each]! === 0) ?? 'second';
  const count = String(seconds / SECONDS[unit]!);
  return `INTERVAL '${count}' ${unit.toUpperCase()}${count.length > 2 ? `(${count.length})` : ''}`;
}

export function shifted(timestamp: string, { unit, count }: Interval, sign: 1 | -1): string {
  return `TIMESTAMPADD(${unit}, ${sign * count}, ${timestamp})`;
}
