import type { DataType } from '@millrace/core';
import type { Datum } from '../../data/datum.js';
import { truncateLower, truncateUpper, type ColumnStatistics } from '../../data/statistics.js';
import { decodeField, encodeRow } from './binary-row.js';
import type { StatsRecord } from './manifest.js';

/** `length` cuts strings. With 0, only nulls are counted. */
export function encodeStats(
  columns: readonly ColumnStatistics[],
  columnTypes: readonly DataType[],
  length = Infinity,
): StatsRecord {
  const bounds = columns.map(({ min, max, mayHaveNaN }): (Datum | null)[] => {
    // Java has no flag for NaN, and its readers do not agree on the order of bytes.
    if (min === undefined || max === undefined || mayHaveNaN || length === 0 || typeof min === 'object')
      return [null, null];
    const upper = truncateUpper(max, length);
    return upper === undefined ? [null, null] : [truncateLower(min, length), upper];
  });
  return {
    _MIN_VALUES: encodeRow(
      bounds.map(([min]) => min!),
      columnTypes,
    ),
    _MAX_VALUES: encodeRow(
      bounds.map(([, max]) => max!),
      columnTypes,
    ),
    _NULL_COUNTS: columns.map(({ nullCount }) => (nullCount === undefined ? null : BigInt(nullCount))),
  };
}

export function decodeStats(
  stats: StatsRecord,
  index: number,
  type: DataType,
  rowCount: number,
): ColumnStatistics {
  const [min, max] = [stats._MIN_VALUES, stats._MAX_VALUES].map((row) => decodeField(row, index, type));
  const bounded = min !== null && max !== null && !Number.isNaN(min) && !Number.isNaN(max);
  const nulls = stats._NULL_COUNTS?.[index] ?? -1n;
  return {
    ...(bounded && { min, max }),
    ...(nulls >= 0n && { nullCount: Number(nulls), allNull: Number(nulls) === rowCount }),
  };
}
