import {
  displayName,
  isInteger,
  MillraceError,
  parsers,
  typeName,
  type DataType,
  type DecimalType,
  type OptionReader,
  type Parser,
} from '@millrace/core';
import { duckType, quoteString } from '@millrace/duckdb';

/**
 * A column as SQL over `n`, the row's number from 0. A value depends only on the seed, the column and `n`,
 * so a job that resumes gets the rows that it would have got.
 */
export interface Field {
  readonly sql: string;
  /** How many rows a sequence has. */
  readonly length?: bigint;
}

const BITS: Readonly<Record<string, bigint>> = { tinyint: 7n, smallint: 15n, integer: 31n, bigint: 63n };
const MICROSECONDS_A_DAY = 86_400_000_000n;

const ratio: Parser<number> = {
  expects: 'a number from 0 to 1',
  parse: (text) => (/^[\d.]+$/.test(text) && +text <= 1 ? +text : undefined),
};
const real: Parser<number> = {
  expects: 'a number',
  parse: (text) => (text.trim() !== '' && Number.isFinite(+text) ? +text : undefined),
};
const instant: Parser<bigint> = {
  expects: "a date or time such as '2024-01-31' or '2024-01-31 10:00:00'",
  parse(text) {
    const [, day, clock = '00:00:00'] =
      /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d(?:\.\d{1,3})?))?$/.exec(text) ?? [];
    const milliseconds = Date.parse(`${day}T${clock}Z`);
    return Number.isNaN(milliseconds) ? undefined : BigInt(milliseconds) * 1000n;
  },
};

/** Gives the number without its point. */
function fixedPoint(scale: number, least: bigint, most: bigint, type: DataType): Parser<bigint> {
  return {
    expects: `a value of the type ${typeName(type)}`,
    parse(text) {
      const [, whole, fraction = ''] = /^(-?\d+)(?:\.(\d+))?$/.exec(text) ?? [];
      const value =
        whole === undefined || fraction.length > scale
          ? undefined
          : BigInt(whole + fraction.padEnd(scale, '0'));
      return value !== undefined && value >= least && value <= most ? value : undefined;
    },
  };
}

export class FieldGenerator {
  constructor(
    private readonly options: OptionReader,
    private readonly seed: string,
    /** The option's name for the field, such as `tags.element`. */
    private readonly path: string,
    /** SQL for what tells the values of this field apart: the row's number, and the place in any array. */
    private readonly counter = 'n',
  ) {}

  field(type: DataType): Field {
    if (this.option('kind', parsers.choice('random', 'sequence')) === 'sequence') return this.sequence(type);
    const nullRate = this.option('null-rate', ratio) ?? 0;
    const value = `CAST(${this.random(type)} AS ${duckType(type)})`;
    return {
      sql: nullRate > 0 ? `CASE WHEN ${this.fraction('null')} >= ${nullRate} THEN ${value} END` : value,
    };
  }

  private option<T>(name: string, parser: Parser<T>): T | undefined {
    return this.options.optional(`fields.${this.path}.${name}`, parser);
  }

  private range<T extends bigint | number>(
    parser: Parser<T>,
    least: T,
    most: T,
    names = ['min', 'max'],
  ): [T, T] {
    const [min = least, max = most] = names.map((name) => this.option(name, parser));
    if (min <= max) return [min, max];
    throw new MillraceError(
      'INVALID_CONFIG',
      `The option 'fields.${this.path}.${names[0]}' exceeds its '${names[1]}'`,
    );
  }

  private sequence(type: DataType): Field {
    if (
      this.counter !== 'n' ||
      !(isInteger(type) || ['string', 'decimal', 'real', 'double'].includes(type.kind))
    ) {
      throw new MillraceError(
        'INVALID_CONFIG',
        `The field ${displayName(this.path)} cannot be a sequence: it is no number or string`,
      );
    }
    const limit = 1n << (BITS[type.kind] ?? 63n);
    const [start, end] = this.range(fixedPoint(0, -limit, limit - 1n, type), 0n, limit - 1n, [
      'start',
      'end',
    ]);
    return { sql: `CAST(CAST(n AS HUGEINT) + ${start} AS ${duckType(type)})`, length: end - start + 1n };
  }

  /** MD5 is the same in every release of DuckDB, which `hash` and `random` are not. */
  private text(salt: string): string {
    return `concat(${quoteString(`${this.seed}/${this.path}/${salt}/`)}, ${this.counter})`;
  }

  private fraction(salt: string): string {
    return `(CAST(md5_number_lower(${this.text(salt)}) >> 11 AS DOUBLE) / ${2 ** 53})`;
  }

  private between(min: bigint, max: bigint): string {
    const offset = `CAST(md5_number(${this.text('')}) AS UHUGEINT) % CAST('${max - min + 1n}' AS UHUGEINT)`;
    // In two halves, since the span of a DECIMAL(38) is beyond a HUGEINT.
    const half = (sql: string): string => `CAST(${sql} AS HUGEINT)`;
    if (max - min < 1n << 126n) return `(CAST('${min}' AS HUGEINT) + ${half(offset)})`;
    return `(CAST('${min}' AS HUGEINT) + ${half(`(${offset}) // 2`)} + ${half(`((${offset}) + 1) // 2`)})`;
  }

  private hex(length: number): string {
    const block = `md5(concat(${this.text('')}, '/', block))`;
    const blocks = `list_aggregate(list_transform(range(${Math.ceil(length / 32)}), lambda block: ${block}), 'string_agg', '')`;
    return `left(${length <= 32 ? `md5(${this.text('')})` : blocks}, ${length})`;
  }

  private decimal({ precision, scale }: DecimalType, type: DataType): string {
    const most = 10n ** BigInt(precision) - 1n;
    const unscaled = this.between(...this.range(fixedPoint(scale, -most, most, type), -most, most));
    return `CAST(${unscaled} AS DECIMAL(38, 0)) * CAST('1e-${scale}' AS DECIMAL(38, ${scale}))`;
  }

  private inner(name: string, type: DataType, counter = this.counter): string {
    return new FieldGenerator(this.options, this.seed, `${this.path}.${name}`, counter).field(type).sql;
  }

  private list(item: (counter: string) => string): string {
    const index = `i${this.counter.length}`;
    const length = this.option('length', parsers.integer(0, 10_000)) ?? 3;
    return `list_transform(range(${length}), lambda ${index}: ${item(`concat(${this.counter}, '/', ${index})`)})`;
  }

  private random(type: DataType): string {
    const length = (most = 1_000_000): number =>
      this.option('length', parsers.integer(0, most)) ?? Math.min(most, 100);
    const years = (): [bigint, bigint] =>
      this.range(instant, instant.parse('2000-01-01')!, instant.parse('2030-01-01')!);
    const limit = 1n << (BITS[type.kind] ?? 0n);
    if (isInteger(type))
      return this.between(...this.range(fixedPoint(0, -limit, limit - 1n, type), -limit, limit - 1n));
    switch (type.kind) {
      case 'boolean':
        return `${this.fraction('')} < 0.5`;
      case 'real':
      case 'double': {
        const [min, max] = this.range(real, 0, 1e9);
        return `CAST('${min}' AS DOUBLE) * (1 - ${this.fraction('')}) + CAST('${max}' AS DOUBLE) * ${this.fraction('')}`;
      }
      case 'decimal':
        return this.decimal(type, type);
      case 'string':
        return this.hex(length(type.length));
      case 'binary':
        return `unhex(${this.hex(2 * length())})`;
      case 'uuid':
        return `regexp_replace(${this.hex(32)}, '^(.{12}).(.{3}).', '\\14\\28')`;
      case 'date':
        return `make_timestamp(CAST(${this.between(...years())} AS BIGINT))`;
      case 'time':
      case 'timestamp':
      case 'timestamptz': {
        const step = 10n ** BigInt(Math.max(0, 6 - type.precision));
        const [min, max] = type.kind === 'time' ? [0n, MICROSECONDS_A_DAY - 1n] : years();
        const stamp = `make_timestamp(CAST(${this.between(min / step, max / step)} * ${step} AS BIGINT))`;
        return type.kind === 'time' ? `CAST(${stamp} AS TIME)` : stamp;
      }
      case 'array':
        return this.list((counter) => this.inner('element', type.element, counter));
      case 'map': {
        const keys = `list_sort(list_distinct(${this.list((counter) => this.inner('key', type.key, counter))}))`;
        return `map(${keys}, ${this.list((counter) => this.inner('value', type.value, counter))}[:len(${keys})])`;
      }
      case 'row':
        return `row(${type.fields.map((field) => this.inner(field.name, field.type)).join(', ')})`;
      default:
        throw new MillraceError(
          'NOT_SUPPORTED',
          `datagen cannot make values of the type ${typeName(type)}, for ${displayName(this.path)}`,
        );
    }
  }
}
