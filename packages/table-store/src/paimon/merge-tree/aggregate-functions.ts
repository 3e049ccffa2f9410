import { isFloat, isInteger, isNested, isNumber, parsers, type DataType, type Parser } from '@millrace/core';
import { duckType, quoteString } from '@millrace/duckdb';
import { unscaled } from '../../data/sql.js';
import { JAVA_WHITESPACE } from '../codec/partition-path.js';

/** How one column's values merge. Arguments and results are SQL. */
export interface AggregateFunction {
  /** `started` is false until a first value, even a null, has been taken. */
  readonly combine: (held: string, next: string, started: string) => string;
  /** Without it, a retraction is an error. */
  readonly retract?: (held: string, next: string) => string;
  /** An SQL aggregate that equals combining the values in `order`, and is much faster. */
  readonly aggregate?: (value: string, order: string) => string;
  /** A record that is older than its sequence group is still combined last. */
  readonly ignoresAge?: boolean;
}

type FieldOption = <T>(name: string, parser: Parser<T>, fallback: T) => T;

/** Gives false for a type that it does not take. */
type Definition = (type: DataType, option: FieldOption) => AggregateFunction | false;

const skippingNulls =
  (both: (held: string, next: string) => string) =>
  (held: string, next: string): string =>
    `CASE WHEN ${held} IS NULL THEN ${next} WHEN ${next} IS NULL THEN ${held} ELSE ${both(held, next)} END`;

const unlessNull =
  (both: (held: string, next: string) => string) =>
  (held: string, next: string): string =>
    `CASE WHEN ${held} IS NULL OR ${next} IS NULL THEN ${held} ELSE ${both(held, next)} END`;

const extreme = (aggregate: string, pick: string): AggregateFunction => ({
  combine: (held, next) => `${pick}(${held}, ${next})`,
  aggregate: (value) => `${aggregate}(${value})`,
});

const sum: Definition = (type) =>
  isNumber(type) && {
    combine: skippingNulls((held, next) => `${held} + ${next}`),
    retract: (held, next) => `coalesce(${held} - ${next}, ${held}, -${next})`,
    // Floats round at each step, which SQL's sum does not.
    aggregate: isFloat(type) ? undefined : (value) => `sum(${value})`,
  };

const product: Definition = (type) => {
  if (isInteger(type) || isFloat(type)) {
    return {
      combine: skippingNulls((held, next) => `${held} * ${next}`),
      retract: unlessNull((held, next) => `${held} / ${next}`),
    };
  }
  if (type.kind !== 'decimal' || type.scale > 18) return false;
  const one = 10n ** BigInt(type.scale);
  const unit = type.scale === 0 ? '1' : `0.${'1'.padStart(type.scale, '0')}`;
  // On unscaled values, rounded half up, because DuckDB divides decimals as doubles.
  const quotient = (dividend: string, divisor: string): string =>
    `CAST(sign(${dividend}) * sign(${divisor}) * ((2 * abs(${dividend}) + abs(${divisor})) / (2 * abs(${divisor}))) AS DECIMAL(38, 0)) * ${unit}`;
  const exact = (sql: string): string => `CAST(${sql} AS ${duckType(type)})`;
  return {
    combine: skippingNulls((held, next) =>
      exact(quotient(`${unscaled(held)} * ${unscaled(next)}`, `${one}`)),
    ),
    retract: unlessNull((held, next) => exact(quotient(`${unscaled(held)} * ${one}`, unscaled(next)))),
  };
};

const firstNonNull: Definition = () => ({
  combine: (held, next) => `coalesce(${held}, ${next})`,
  aggregate: (value, order) => `arg_min(${value}, ${order})`,
});

export const lastValue: AggregateFunction = {
  combine: (_, next) => next,
  retract: () => 'NULL',
  aggregate: (value, order) => `arg_max_null(${value}, ${order})`,
};

export const lastNonNullValue: AggregateFunction = {
  combine: (held, next) => `coalesce(${next}, ${held})`,
  retract: (held, next) => `CASE WHEN ${next} IS NULL THEN ${held} END`,
  aggregate: (value, order) => `arg_max(${value}, ${order})`,
};

const listagg: Definition = (type, option) => {
  if (type.kind !== 'string') return false;
  const delimiter = quoteString(option('list-agg-delimiter', parsers.string, ','));
  const distinct = option('distinct', parsers.boolean, false);
  const hasText = (sql: string): string =>
    `coalesce(regexp_matches(${sql}, ${quoteString(`[^${JAVA_WHITESPACE}]`)}), false)`;
  const tokens = (sql: string): string => `string_split(${sql}, ${delimiter})`;
  const isNew = (held: string, next: string): string =>
    `${hasText('token')} AND list_position(${tokens(next)}, token) = place AND NOT list_contains(${tokens(held)}, token)`;
  const added = (held: string, next: string): string =>
    distinct
      ? `list_aggregate(list_filter(${tokens(next)}, lambda token, place: ${isNew(held, next)}), 'string_agg', ${delimiter})`
      : next;
  return {
    combine: (held, next) =>
      `CASE WHEN NOT ${hasText(next)} THEN ${held} WHEN NOT ${hasText(held)} THEN ${next} ELSE concat_ws(${delimiter}, ${held}, ${added(held, next)}) END`,
    aggregate: distinct
      ? undefined
      : (value, order) => `string_agg(${value}, ${delimiter} ORDER BY ${order}) FILTER (${hasText(value)})`,
  };
};

const collect: Definition = (type, option) => {
  if (type.kind !== 'array') return false;
  const distinct = option('distinct', parsers.boolean, false);
  const nulls = (list: string): string => `list_filter(${list}, lambda element: element IS NULL)[:1]`;
  const finish = (list: string): string =>
    distinct
      ? `CASE WHEN ${list} IS NOT NULL THEN list_concat(list_sort(list_distinct(${list})), ${nulls(list)}) END`
      : list;
  const matches = (list: string): string =>
    `len(list_filter(${list}, lambda other: other IS NOT DISTINCT FROM element))`;
  return {
    combine: (held, next) => finish(skippingNulls(() => `list_concat(${held}, ${next})`)(held, next)),
    retract: unlessNull(
      (held, next) =>
        `list_filter(${held}, lambda element, place: ${matches(`(${held})[:place]`)} > ${matches(next)})`,
    ),
    aggregate: distinct
      ? undefined
      : (value, order) => `flatten(list(${value} ORDER BY ${order}) FILTER (${value} IS NOT NULL))`,
    ignoresAge: true,
  };
};

const mergeMap: Definition = (type) =>
  type.kind === 'map' && {
    combine: skippingNulls((held, next) => `map_concat(${held}, ${next})`),
    retract: unlessNull(
      (held, next) =>
        `map_from_entries(list_filter(map_entries(${held}), lambda entry: NOT map_contains(${next}, entry.key)))`,
    ),
  };

export const AGGREGATE_FUNCTIONS: ReadonlyMap<string, Definition> = new Map(
  Object.entries<Definition>({
    sum,
    product,
    min: (type) => !isNested(type) && extreme('min', 'least'),
    max: (type) => !isNested(type) && extreme('max', 'greatest'),
    bool_and: (type) => type.kind === 'boolean' && extreme('bool_and', 'least'),
    bool_or: (type) => type.kind === 'boolean' && extreme('bool_or', 'greatest'),
    first_value: () => ({
      combine: (held, next, started) => `CASE WHEN ${started} THEN ${held} ELSE ${next} END`,
      aggregate: (value, order) => `arg_min_null(${value}, ${order})`,
    }),
    first_non_null_value: firstNonNull,
    first_not_null_value: firstNonNull,
    last_value: () => lastValue,
    last_non_null_value: () => lastNonNullValue,
    listagg,
    collect,
    merge_map: mergeMap,
  }),
);

/** Paimon has these too. */
export const MISSING_FUNCTIONS: readonly string[] = [
  'nested_update',
  'nested_partial_update',
  'merge_map_with_keytime',
  'rbm32',
  'rbm64',
  'hll_sketch',
  'theta_sketch',
];
