import { tryParseJson } from '@millrace/core';
import { unreadable, type Coordinates } from './position.js';

const VERSION = 1;

/** A snapshot has all transactions before `from`, none after `to`, and perhaps some between. */
export interface Window {
  readonly from: Coordinates;
  readonly to: Coordinates;
}

export interface Mark {
  /** A digest of the table's definition. */
  readonly fingerprint: string;
  /** Left out once a reader has passed it. */
  readonly moment?: (Window & { readonly server: string }) | undefined;
}

type Stored = [
  version: number,
  fingerprint: string,
  server?: string,
  fromFile?: string,
  fromOffset?: number,
  toFile?: string,
  toOffset?: number,
];

export function markText({ fingerprint, moment }: Mark): string {
  const stored: Stored = moment
    ? [
        VERSION,
        fingerprint,
        moment.server,
        moment.from.file,
        moment.from.offset,
        moment.to.file,
        moment.to.offset,
      ]
    : [VERSION, fingerprint];
  return JSON.stringify(stored);
}

export function parseMark(text: string): Mark {
  const stored = tryParseJson<Stored | null>(text);
  if (stored?.[0] !== VERSION) throw unreadable();
  const [, fingerprint, server, fromFile, fromOffset, toFile, toOffset] = stored;
  if (server === undefined) return { fingerprint };
  const [from, to] = [
    { file: fromFile!, offset: fromOffset! },
    { file: toFile!, offset: toOffset! },
  ];
  return { fingerprint, moment: { server, from, to } };
}
