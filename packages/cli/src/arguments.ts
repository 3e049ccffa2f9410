import { parseArgs } from 'node:util';
import { didYouMean } from '@millrace/core';
import { UsageError } from './exit.js';

export interface Flag {
  readonly description: string;
  readonly short?: string;
  /** What help calls its value. A flag with neither this nor `choices` takes none. */
  readonly value?: string;
  readonly choices?: readonly string[];
}

export type Flags = Readonly<Record<string, Flag>>;

export class Arguments {
  readonly positionals: string[] = [];
  private readonly values = new Map<string, string[]>();

  constructor(argv: readonly string[], flags: Flags) {
    const options = Object.fromEntries(
      Object.entries(flags).map(([name, { short, value, choices }]) => {
        const type: 'string' | 'boolean' = (value ?? choices) ? 'string' : 'boolean';
        return [name, { type, ...(short && { short }) }];
      }),
    );
    // SQL may start with a comment, which would pass for an option.
    const args = argv.map((argument) => (/^--[^=\n]*\s/.test(argument) ? 'SQL' : argument));
    for (const token of parseArgs({ args, options, strict: false, allowPositionals: true, tokens: true })
      .tokens) {
      if (token.kind === 'positional') this.positionals.push(argv[token.index]!);
      if (token.kind !== 'option') continue;
      const flag = Object.hasOwn(flags, token.name) ? flags[token.name] : undefined;
      if (!flag) {
        const known = Object.keys(flags).map((name) => `--${name}`);
        throw new UsageError(`${token.rawName} is not an option here.${didYouMean(token.rawName, known)}`);
      }
      checkValue(flag, token);
      this.values.set(token.name, [...(this.values.get(token.name) ?? []), token.value ?? '']);
    }
  }

  has(name: string): boolean {
    return this.values.has(name);
  }

  one(name: string): string | undefined {
    const [value, another] = this.values.get(name) ?? [];
    if (another !== undefined) throw new UsageError(`--${name} may be given only once.`);
    return value;
  }

  /** The values of a repeated `--name KEY=VALUE`. */
  pairs(name: string): Record<string, string> {
    const entries = (this.values.get(name) ?? []).map((pair) => {
      const equals = pair.indexOf('=');
      if (equals < 1) throw new UsageError(`--${name} takes a name, '=' and a value, as in --${name} a=1.`);
      return [pair.slice(0, equals), pair.slice(equals + 1)] as const;
    });
    return Object.fromEntries(entries);
  }
}

function checkValue(flag: Flag, token: { rawName: string; value?: string; inlineValue?: boolean }): void {
  const { rawName, value, inlineValue } = token;
  if (!flag.value && !flag.choices) {
    if (value !== undefined) throw new UsageError(`${rawName} takes no value.`);
    return;
  }
  // An unset shell variable must not turn `--run-id $ID --dry-run` into a real run.
  if (!value || (!inlineValue && value.startsWith('--'))) throw new UsageError(`${rawName} needs a value.`);
  if (flag.choices && !flag.choices.includes(value)) {
    throw new UsageError(
      `${rawName} must be one of ${flag.choices.join(', ')}.${didYouMean(value, flag.choices)}`,
    );
  }
}
