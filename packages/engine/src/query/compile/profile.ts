import { asDecimal, isFloat, types, type DataType, type SqlRuntime } from '@millrace/core';
import { mapInOrder } from '../walk.js';
import { decimalWith } from './typed.js';

const DAY = String.raw`\d{4}-\d\d-\d\d`;
const CLOCK = String.raw`([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?`;

/** What a text can look like. The first pattern that matches counts. They mean the same to RE2 and JavaScript. */
const SHAPES = {
  integer: String.raw`-?(0|[1-9]\d*)`,
  decimal: String.raw`-?(0|[1-9]\d*)\.\d+`,
  // A code such as 00123 or +4930123 is a number only where one is asked for.
  code: String.raw`(\+\d+|-?0\d+)(\.\d*)?`,
  loose: String.raw`[+-]?(\d+\.?\d*|\.\d+)`,
  scientific: String.raw`[+-]?(\d+\.?\d*|\.\d+)[eE][+-]?\d{1,4}`,
  infinite: '[+-]?(NaN|Infinity)',
  boolean: 'true|false|TRUE|FALSE|True|False',
  date: DAY,
  timestamp: `${DAY}[ T]${CLOCK}`,
  timestamptz: String.raw`${DAY}[ T]${CLOCK} ?(Z|[+-](0\d|1[0-5])(:?[0-5]\d)?)`,
  time: CLOCK,
} as const;

/** `wide` is an integer beyond BIGINT. `quoted` is a JSON string that spells a number or a boolean. */
type Shape = keyof typeof SHAPES | 'wide' | 'quoted' | 'json' | 'text';

const EXACT_NUMBERS: readonly Shape[] = ['integer', 'wide', 'decimal', 'loose', 'scientific'];
const PATTERNS = Object.entries(SHAPES).map(
  ([shape, pattern]) => [shape as Shape, new RegExp(`^ *(${pattern}) *$`)] as const,
);

/** What all the texts of a column have in common. */
export interface Profile {
  readonly shapes: ReadonlySet<Shape>;
  /** The most digits before and after the point of any number among them. */
  readonly wholeDigits: number;
  readonly scale: number;
  /** Some time has more than six digits after its seconds. */
  readonly nanoseconds?: boolean;
}

export type Cells = () => Promise<Profile>;

export async function profileOf(cells: readonly Cells[]): Promise<Profile> {
  return merged(await mapInOrder([...new Set(cells)], (profile) => profile()));
}

function merged(profiles: readonly Profile[]): Profile {
  return {
    shapes: new Set(profiles.flatMap(({ shapes }) => [...shapes])),
    wholeDigits: profiles.reduce((most, { wholeDigits }) => Math.max(most, wholeDigits), 0),
    scale: profiles.reduce((most, { scale }) => Math.max(most, scale), 0),
    nanoseconds: profiles.some(({ nanoseconds }) => nanoseconds),
  };
}

export function profileOfText(text: string): Profile {
  let shape = PATTERNS.find(([, pattern]) => pattern.test(text))?.[0] ?? 'text';
  if (shape === 'integer' && (text.length > 20 || BigInt.asIntN(64, BigInt(text)) !== BigInt(text)))
    shape = 'wide';
  const isNumber = shape === 'code' || EXACT_NUMBERS.includes(shape);
  const [, whole = '', fraction = '', exponent = '0'] =
    (isNumber && /^[ +-]*0*(\d*)\.?(\d*)(?:[eE](.*))?/.exec(text)) || [];
  return {
    shapes: new Set([shape]),
    wholeDigits: Math.max(0, whole.length + Number(exponent)),
    scale: Math.max(0, fraction.length - Number(exponent)),
    nanoseconds: !isNumber && /\.\d{7}/.test(text),
  };
}

export function profileOfType(type: DataType): Profile {
  if (isFloat(type)) return { shapes: new Set(['infinite']), wholeDigits: 0, scale: 0 };
  const { precision, scale } = asDecimal(type);
  return { shapes: new Set(['decimal']), wholeDigits: precision - scale, scale };
}

const PLAIN_NUMBER = String.raw`-?(0|[1-9]\d{0,17})(\.\d+)?`;
const IS_PLAIN_NUMBER = new RegExp(`^${PLAIN_NUMBER}$`);

/** A JSON text as `scalarText` reads it. */
export function unquoted(json: string): string {
  return json.replace(/^"|"$/g, '');
}

/**
 * Profiles a stored column when it is first asked for. `json` is the cell itself, where it is a JSON text, and
 * `few` are all such cells, where they are at hand.
 */
export function cellsOf(
  runtime: SqlRuntime,
  from: string,
  text: string,
  json?: string,
  few?: readonly string[],
): Cells {
  let profile: Promise<Profile> | undefined;
  const find = async (): Promise<Profile> =>
    (few && profileOfFew(few)) ??
    (await plainProfile(runtime, from, text, json)) ??
    queryProfile(runtime, from, text, json);
  return () => (profile ??= find());
}

function profileOfFew(cells: readonly string[]): Profile | undefined {
  const texts = cells.map(unquoted);
  if (texts.length === 0 || !texts.every((text) => IS_PLAIN_NUMBER.test(text))) return undefined;
  const { wholeDigits, scale } = merged(texts.map(profileOfText));
  return numbersProfile(
    wholeDigits,
    scale,
    cells.some((cell) => cell.startsWith('"')),
  );
}

function numbersProfile(wholeDigits: number, scale: number, quoted: boolean): Profile {
  const shapes = new Set<Shape>([
    scale > 0 ? 'decimal' : 'integer',
    ...(quoted ? (['quoted'] as const) : []),
  ]);
  return { shapes, wholeDigits, scale };
}

/** The usual column of numbers, told by one pattern. It is several times as fast as the whole profile. */
async function plainProfile(
  runtime: SqlRuntime,
  from: string,
  text: string,
  json?: string,
): Promise<Profile | undefined> {
  const [row] = await runtime.query(`
    SELECT bool_and(regexp_full_match(x, '${PLAIN_NUMBER}')) AS plain, ${json ? `bool_or(starts_with(cell, '"'))` : 'false'} AS quoted,
      max(strpos(ltrim(x, '-0') || '.', '.') - 1)::INTEGER AS whole, max(strlen(x) - strpos(x || '.', '.'))::INTEGER AS scale
    FROM (SELECT ${text} AS x, ${json ?? 'NULL'} AS cell FROM ${from})`);
  if (row!.plain !== true) return undefined;
  return numbersProfile(row!.whole as number, Math.max(0, row!.scale as number), row!.quoted === true);
}

async function queryProfile(
  runtime: SqlRuntime,
  from: string,
  text: string,
  json?: string,
): Promise<Profile> {
  const results: Partial<Record<Shape, string>> = {
    integer: "CASE WHEN length(x) < 19 OR TRY_CAST(x AS BIGINT) IS NOT NULL THEN 'integer' ELSE 'wide' END",
    ...Object.fromEntries(
      ['date', 'timestamp', 'timestamptz'].map((shape) => [
        shape,
        `CASE WHEN TRY_CAST(left(x, 10) AS DATE) IS NULL THEN 'text' ELSE '${shape}' END`,
      ]),
    ),
  };
  const cases = Object.entries(SHAPES).map(
    ([shape, pattern]) =>
      `WHEN regexp_full_match(x, '${pattern}') THEN ${results[shape as Shape] ?? `'${shape}'`}`,
  );
  const rows = await runtime.query(`
    SELECT shape, mark, max(greatest(length(ltrim(split_part(digits, '.', 1), '+-0')) + exponent, 0))::INTEGER AS whole,
      max(greatest(length(split_part(digits, '.', 2)) - exponent, 0))::INTEGER AS scale,
      bool_or(CASE WHEN shape LIKE 'time%' THEN regexp_matches(digits, '\\.\\d{7}') END) AS nanoseconds
    FROM (
      SELECT shape, mark, CASE WHEN shape = 'scientific' THEN split_part(lower(x), 'e', 1) ELSE x END AS digits,
        CASE WHEN shape = 'scientific' THEN split_part(lower(x), 'e', 2)::INTEGER ELSE 0 END AS exponent
      FROM (
        SELECT x, mark, CASE ${cases.join(' ')} ELSE 'text' END AS shape
        FROM (SELECT trim(${text}, ' ') AS x, ${json ? `CASE WHEN left(${json}, 1) IN ('"', '[', '{') THEN left(${json}, 1) END` : 'NULL'} AS mark FROM ${from})
        WHERE x IS NOT NULL))
    GROUP BY ALL`);
  return merged(
    rows.map((row) => {
      const shape = row.shape as Shape;
      const isNumber = shape === 'code' || EXACT_NUMBERS.includes(shape);
      const marks: Shape[] =
        row.mark === null
          ? []
          : row.mark !== '"'
            ? ['json']
            : isNumber || shape === 'boolean' || shape === 'infinite'
              ? ['quoted']
              : [];
      return {
        shapes: new Set([shape, ...marks]),
        wholeDigits: isNumber ? (row.whole as number) : 0,
        scale: isNumber ? (row.scale as number) : 0,
        nanoseconds: row.nanoseconds === true,
      };
    }),
  );
}

/** The narrowest exact type that holds every text. */
export function naturalType(profile: Profile): DataType {
  const { shapes, wholeDigits, scale } = profile;
  const only = (...allowed: readonly Shape[]): boolean =>
    [...shapes].every((shape) => allowed.includes(shape));
  const precision = profile.nanoseconds ? 9 : 6;
  if (shapes.has('json')) return types.json;
  if (shapes.size === 0) return types.string;
  if (only(...EXACT_NUMBERS, 'infinite')) {
    const plain = !shapes.has('scientific') && !shapes.has('infinite');
    return plain && wholeDigits + scale > 38 ? types.numeric : numberType(profile);
  }
  if (only('boolean')) return types.boolean;
  if (only('date')) return types.date;
  if (only('date', 'timestamp')) return types.timestamp(precision);
  if (only('date', 'timestamp', 'timestamptz')) return types.timestamptz(precision);
  return only('time') ? types.time(precision) : types.string;
}

/** The type in which to compute on the numbers among the texts. Any other text will fail to convert. */
export function numberType(profile: Profile): DataType {
  const { shapes, wholeDigits, scale } = profile;
  if (shapes.has('infinite') || (shapes.has('scientific') && wholeDigits + scale > 38)) return types.double;
  if (scale > 0 || shapes.has('wide') || shapes.has('decimal') || shapes.has('scientific'))
    return decimalType(profile);
  return wholeDigits <= 9 ? types.integer : types.bigint;
}

/** When 38 digits cannot hold all the numbers, those with extreme digits will fail to convert. */
export function decimalType({ wholeDigits, scale }: Profile): DataType {
  return decimalWith(wholeDigits, Math.min(scale, 38 - Math.min(wholeDigits, 20)));
}
