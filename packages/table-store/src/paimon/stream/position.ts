import { tryParseJson, type MillraceError, type Setting } from '@millrace/core';
import {
  STARTUP_MODE,
  STARTUP_SNAPSHOT,
  STARTUP_TIMESTAMP,
  startupMode,
  positionLost,
} from '../../table/stream-options.js';
import type { TableView } from '../table-view.js';

export interface Position {
  readonly version: 1;
  /** When the table was created, which tells it from an earlier table of the same name. */
  readonly table: number;
  /** The snapshot to read next. */
  readonly snapshot: number;
  /** All its rows are read, and not its changes. */
  readonly whole?: true;
  /** How many of its steps have been read. */
  readonly done?: number;
}

/** The table's property, or else the setting. */
export function streamOption<T>({ layout, context }: TableView, setting: Setting<T>): T | undefined {
  return (
    layout.options.get<T | undefined>({ key: setting.key, parser: setting.parser, default: undefined }) ??
    context.settings.get(setting)
  );
}

export function cannotGoOn({ layout }: TableView, reason: string): MillraceError {
  return positionLost(layout.label, reason);
}

export async function startPosition(view: TableView, stored: string | undefined): Promise<Position> {
  if (stored === undefined)
    return { version: 1, table: await incarnation(view), ...(await firstPosition(view)) };
  const position = parsePosition(stored);
  if (position?.version !== 1) throw cannotGoOn(view, 'its position is not one that this release knows');
  return position;
}

/** Gives the id of the newest snapshot, once it is sure that the position still belongs to this table. */
export async function endOfTable(view: TableView, position: Position): Promise<number> {
  const latest = (await view.metadata.require()).snapshot?.id ?? 0;
  if (position.table !== (await incarnation(view)))
    throw cannotGoOn(view, 'the table was dropped and created again');
  if (position.snapshot > latest + 1)
    throw cannotGoOn(view, `it is to read snapshot ${position.snapshot}, and the table ends at ${latest}`);
  return latest;
}

export function parsePosition(text: string): Position | undefined {
  const position = tryParseJson<Position>(text);
  return Number.isInteger(position?.snapshot) ? position : undefined;
}

async function incarnation({ metadata }: TableView): Promise<number> {
  return (await metadata.schemas.read(0)).timeMillis ?? 0;
}

async function firstPosition(view: TableView): Promise<Pick<Position, 'snapshot' | 'whole'>> {
  const { snapshots } = view.metadata;
  const { mode, value } = startupMode(
    view.layout.label,
    streamOption(view, STARTUP_MODE),
    streamOption(view, STARTUP_TIMESTAMP),
    streamOption(view, STARTUP_SNAPSHOT),
  );
  if (mode === 'snapshot') return { snapshot: value };
  if (mode === 'timestamp') return { snapshot: ((await snapshots.asOf(value - 1))?.id ?? 0) + 1 };
  const latest = await snapshots.latest();
  return latest && mode === 'earliest'
    ? { snapshot: latest.id, whole: true }
    : { snapshot: (latest?.id ?? 0) + 1 };
}
