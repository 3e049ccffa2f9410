/** Reads the text of a setting or option. `parse` gives undefined for a text that is not what it `expects`. */
export interface Parser<T> {
  readonly expects: string;
  parse(text: string): T | undefined;
}

const SECOND = 1000;
const MILLISECONDS: readonly [RegExp, number][] = [
  [/^(|ms|millis?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, SECOND],
  [/^(m|mins?|minutes?)$/, 60 * SECOND],
  [/^(h|hours?)$/, 3600 * SECOND],
  [/^(d|days?)$/, 86_400 * SECOND],
];

const BYTES: readonly [RegExp, number][] = [
  [/^(|b|bytes?)$/, 1],
  [/^k(i?b)?$/, 2 ** 10],
  [/^m(i?b)?$/, 2 ** 20],
  [/^g(i?b)?$/, 2 ** 30],
  [/^t(i?b)?$/, 2 ** 40],
];

function quantity(expects: string, units: readonly [RegExp, number][]): Parser<number> {
  return {
    expects,
    parse(text) {
      const [, amount, unit] = /^(\d+(?:\.\d+)?)\s*([a-z]*)$/.exec(text.trim().toLowerCase()) ?? [];
      const factor = unit === undefined ? undefined : units.find(([pattern]) => pattern.test(unit))?.[1];
      return factor === undefined ? undefined : Math.round(Number(amount) * factor);
    },
  };
}

export const parsers = {
  string: { expects: 'a text', parse: (text) => text } as Parser<string>,
  boolean: {
    expects: 'true or false',
    parse: (text) => (/^(true|false)$/i.test(text) ? text.toLowerCase() === 'true' : undefined),
  } as Parser<boolean>,
  /** In milliseconds. */
  duration: quantity("a duration such as '500 ms', '10 s' or '1 h'", MILLISECONDS),
  /** In bytes. Units are powers of 1024. */
  size: quantity("a size such as '512 MB'", BYTES),
  integer: (least: number, most = Number.MAX_SAFE_INTEGER): Parser<number> => ({
    expects: `a whole number ${most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`}`,
    parse: (text) => (/^-?\d+$/.test(text) && +text >= least && +text <= most ? +text : undefined),
  }),
  choice: <const Choice extends string>(...choices: readonly Choice[]): Parser<Choice> => ({
    expects: `one of ${choices.map((choice) => `'${choice}'`).join(', ')}`,
    parse: (text) => choices.find((choice) => choice.toLowerCase() === text.toLowerCase()),
  }),
} as const;
