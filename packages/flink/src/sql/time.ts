import { flinkRefusal, types } from '@millrace/core';
import type { tree } from '@millrace/engine';
import { cast } from './casts.js';

const SECONDS: Readonly<Record<string, number>> = {
  second: 1,
  minute: 60,
  hour: 3600,
  day: 86_400,
  week: 604_800,
};
const MONTHS: Readonly<Record<string, number>> = { month: 1, quarter: 3, year: 12 };
const DAY = 86_400;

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

/** In seconds. Flink counts windows from 1970 and `time_bucket` from 2000, which agree for these widths. */
export function bucketWidth({ args }: tree.Call): number {
  const width = args.length === 2 ? intervalOf(args[0]!) : undefined;
  if (width?.unit === 'SECOND' && width.count > 0 && DAY % width.count === 0) return width.count;
  throw flinkRefusal('compute time_bucket with an origin, or with a width that does not divide a day');
}

/** Counts whole widths from midnight. */
export function bucketStart(timestamp: string, width: number): string {
  const seconds = `HOUR(${timestamp}) * 3600 + MINUTE(${timestamp}) * 60 + SECOND(${timestamp})`;
  const midnight = cast(cast(timestamp, types.date), types.timestamp(3));
  return width === DAY
    ? midnight
    : `TIMESTAMPADD(SECOND, CAST(${seconds} AS INT) / ${width} * ${width}, ${midnight})`;
}

export function truncated(unit: string, timestamp: string): string {
  if (unit !== 'week' && Object.hasOwn(SECONDS, unit)) return bucketStart(timestamp, SECONDS[unit]!);
  if (Object.hasOwn(MONTHS, unit)) return `FLOOR(${cast(timestamp, types.date)} TO ${unit.toUpperCase()})`;
  throw flinkRefusal(`truncate a time to '${unit}'`);
}

export function shifted(timestamp: string, { unit, count }: Interval, sign: 1 | -1): string {
  return `TIMESTAMPADD(${unit}, ${sign * count}, ${timestamp})`;
}
