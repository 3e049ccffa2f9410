import { OptionReader, parsers, type Parser, type Properties, type Setting } from '@millrace/core';

/** Where a job that has no stored position starts. */
export type Startup =
  | { readonly mode: 'earliest' | 'latest' }
  | { readonly mode: 'timestamp'; readonly timestamp: number }
  | { readonly mode: 'offsets'; readonly offsets: ReadonlyMap<number, number> };

const MODE = 'scan.startup.mode';
const TIMESTAMP = 'scan.startup.timestamp-millis';
const OFFSETS = 'scan.startup.specific-offsets';

export const STARTUP_KEYS: readonly string[] = [MODE, TIMESTAMP, OFFSETS];

const modes = parsers.choice(
  'earliest-offset',
  'latest-offset',
  'timestamp',
  'specific-offsets',
  'earliest',
  'latest',
);

const offsetList: Parser<Map<number, number>> = {
  expects: "a list such as 'partition:0,offset:42;partition:1,offset:7'",
  parse(text) {
    const entries = text.replace(/\s|;\s*$/g, '').split(';');
    const offsets = new Map<number, number>();
    for (const entry of entries) {
      const [, partition, offset] = /^partition:(\d{1,9}),offset:(\d{1,15})$/.exec(entry) ?? [];
      if (offset !== undefined) offsets.set(Number(partition), Number(offset));
    }
    return offsets.size === entries.length ? offsets : undefined;
  },
};

/** The same keys serve as settings, for a table that does not give them. */
export const STARTUP_SETTINGS: readonly Setting[] = [
  { key: MODE, description: 'Where a new job starts to read its source', parser: parsers.string },
  { key: TIMESTAMP, description: `The instant for '${MODE}' = 'timestamp'`, parser: parsers.integer(0) },
  { key: OFFSETS, description: `The offsets for '${MODE}' = 'specific-offsets'`, parser: offsetList },
];

export function readStartup(properties: Properties, owner: string): Startup | undefined {
  const reader = new OptionReader(properties, owner);
  const implied =
    TIMESTAMP in properties ? 'timestamp' : OFFSETS in properties ? 'specific-offsets' : undefined;
  const mode = reader.optional(MODE, modes) ?? implied;
  if (mode === 'timestamp') return { mode, timestamp: reader.required(TIMESTAMP, parsers.integer(0)) };
  if (mode === 'specific-offsets') return { mode: 'offsets', offsets: reader.required(OFFSETS, offsetList) };
  return mode && { mode: mode.startsWith('earliest') ? 'earliest' : 'latest' };
}
