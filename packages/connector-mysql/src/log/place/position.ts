import { MillraceError, tryParseJson } from '@millrace/core';
import { GtidSet } from './gtids.js';

const VERSION = 1;

/** A place in one server's binary log. */
export interface Coordinates {
  readonly file: string;
  readonly offset: number;
}

/** It is stored as JSON, beside `"v": 1`. */
export interface Position extends Coordinates {
  /** Whose coordinates they are. Empty while a reader that has moved to another server must still go by `gtids`. */
  readonly server: string;
  /** When the file was begun, in seconds. It tells the file from a later one of its name. */
  readonly begun?: number | undefined;
  /** The transactions before it, if all of them have a GTID. Only another server is asked by these. */
  readonly gtids?: string | undefined;
  /** Where the rows are of each XA transaction that is prepared and not yet decided. */
  readonly prepared?: Readonly<Record<string, Coordinates>> | undefined;
}

export function positionText(position: Position): string {
  return JSON.stringify({ v: VERSION, ...position });
}

export function parsePosition(text: string): Position {
  const { v, ...position } = (tryParseJson(text) ?? {}) as Position & { v: unknown };
  if (v !== VERSION || typeof position.file !== 'string') throw unreadable();
  return position;
}

export function unreadable(): MillraceError {
  return new MillraceError(
    'NOT_SUPPORTED',
    "The job's stored position is not one of MySQL's binary log, or a later version of Millrace wrote it",
  );
}

export function positionLost(reason: string, cause?: unknown): MillraceError {
  return new MillraceError('POSITION_LOST', `The binary log no longer has the job's position: ${reason}`, {
    cause,
  });
}

const numberOf = (file: string): number => Number(file.slice(file.lastIndexOf('.') + 1));

export function isBefore(first: Coordinates, second: Coordinates): boolean {
  return first.file === second.file
    ? first.offset < second.offset
    : numberOf(first.file) < numberOf(second.file);
}

export function gtidsOf({ gtids }: Pick<Position, 'gtids'>): GtidSet | undefined {
  return gtids === undefined ? undefined : GtidSet.parse(gtids);
}

export function reaches(position: string, other: string): boolean {
  const [here, there] = [parsePosition(position), parsePosition(other)];
  if (here.server && here.server === there.server) return !isBefore(here, there);
  const wanted = gtidsOf(there);
  return wanted !== undefined && (gtidsOf(here)?.contains(wanted) ?? false);
}
