import { flinkRefusal, isFloat, types } from '@millrace/core';
import { quotient } from './arithmetic.js';
import { asDecimal, cast, convert } from './casts.js';
import type { Arguments } from './functions.js';

/** The digits that a sum may have beyond those of its terms. */
const SUM_DIGITS = 10;

/** Gives undefined for a call that is none of the aggregates that Flink computes alike. */
export function aggregateCall(args: Arguments, filter: string | undefined): string | undefined {
  const { call, type } = args;
  const apply = (name: string, operand: string): string =>
    `${name}(${call.distinct ? 'DISTINCT ' : ''}${operand})${filter ? ` FILTER (WHERE ${filter})` : ''}`;
  if (call.name === 'count_star') return apply('COUNT', '*');
  if (args.length !== 1) return undefined;
  switch (call.name) {
    case 'count':
    case 'min':
    case 'max':
      return apply(call.name.toUpperCase(), convert(args.at(0), args.at(0).type ?? types.string));
    case 'bool_and':
    case 'bool_or':
      return apply(call.name === 'bool_and' ? 'MIN' : 'MAX', convert(args.at(0), types.boolean));
    case 'sum':
      // Flink sums in the operand's own type.
      return apply('SUM', convert(args.at(0), type));
    case 'avg':
    case 'mean': {
      const value = args.at(0);
      if (isFloat(type)) return apply('AVG', convert(value, type));
      if (!value.type || type.kind !== 'decimal') throw flinkRefusal('average anything but numbers');
      // Flink's average of integers is an integer.
      const { precision, scale } = asDecimal(value.type);
      const wholeDigits = Math.min(precision - scale + SUM_DIGITS, 38 - type.scale);
      const sum = apply('SUM', cast(value.sql, types.decimal(38, scale)));
      return quotient(sum, wholeDigits, `NULLIF(${apply('COUNT', value.sql)}, 0)`, type);
    }
    default:
      return undefined;
  }
}
