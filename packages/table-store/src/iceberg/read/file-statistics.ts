import { isFloat, type DataType } from '@millrace/core';
import type { ColumnStatistics } from '../../data/statistics.js';
import type { ContentFile, FieldSummary } from '../format/manifest.js';
import { fromBytes } from '../format/single-value.js';

type Bound = Uint8Array | null | undefined;

function bounds(lower: Bound, upper: Bound, type: DataType): Pick<ColumnStatistics, 'min' | 'max'> {
  const [min, max] = [fromBytes(lower, type), fromBytes(upper, type)];
  // Early writers let NaN into bounds, and Java has ordered UUIDs as signed numbers.
  return Number.isNaN(min) || Number.isNaN(max) || type.kind === 'uuid' ? {} : { min, max };
}

export function columnStatistics(file: ContentFile, id: number, type: DataType): ColumnStatistics {
  const nulls = file.null_value_counts?.get(id);
  return {
    ...bounds(file.lower_bounds?.get(id), file.upper_bounds?.get(id), type),
    mayHaveNaN: isFloat(type) && file.nan_value_counts?.get(id) !== 0n,
    nullCount: nulls === undefined ? undefined : Number(nulls),
    allNull: nulls === file.record_count,
  };
}

export function summaryStatistics(summary: FieldSummary, type: DataType): ColumnStatistics {
  const mayHaveNaN = isFloat(type) && summary.contains_nan !== false;
  return {
    ...bounds(summary.lower_bound, summary.upper_bound, type),
    mayHaveNaN,
    nullCount: summary.contains_null ? undefined : 0,
    allNull: summary.contains_null && !summary.lower_bound && !mayHaveNaN,
  };
}
