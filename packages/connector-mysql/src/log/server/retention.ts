import { ignoring, type LogRetention } from '@millrace/core';
import { isBefore, type Coordinates, type Position } from '../place/position.js';
import { Dump } from '../wire/dump.js';
import { resume } from './resume.js';
import type { Source } from './source.js';
import { globalVariables, readState } from './state.js';

/** Of the time for which the server keeps a file. */
const WARNING_SHARE = 0.5;

export function retentionOf(source: Source, position: Position): Promise<LogRetention | undefined> {
  return measure(source, position).catch(ignoring('POSITION_LOST'));
}

async function measure(source: Source, position: Position): Promise<LogRetention> {
  const { dump } = await resume(source, position);
  dump.close();
  const { state, files, variables, now } = await source.ask(async (connection) => ({
    state: await readState(connection),
    files: (await connection.send('SHOW BINARY LOGS')).rows,
    variables: await globalVariables(
      connection,
      'binlog_expire_logs_seconds',
      'binlog_expire_logs_auto_purge',
    ),
    now: Number((await connection.send('SELECT UNIX_TIMESTAMP()')).rows[0]![0]),
  }));
  const from: Coordinates = state.id === position.server ? position : dump;
  const unread = files
    .map(([file, size]) => ({ file: file!, offset: Number(size) }))
    .filter((end) => !isBefore(end, from));
  const bytes = Math.max(
    0,
    unread.reduce((sum, { offset }) => sum + offset, -from.offset),
  );
  const lifetime =
    variables.binlog_expire_logs_auto_purge === 'OFF' ? 0 : Number(variables.binlog_expire_logs_seconds ?? 0);
  const next = unread[1];
  if (!next || lifetime === 0) return { bytes };

  // A file's time runs from its last write, which is when the next one was begun.
  const successor = await Dump.open(source.server, source.context, () => ({ file: next.file, offset: 4 }));
  successor.close();
  const left = lifetime - (now - successor.begun);
  if (left > lifetime * WARNING_SHARE) return { bytes };
  const when =
    left > 0
      ? `in ${left < 7200 ? `${Math.ceil(left / 60)} min` : `${Math.floor(left / 3600)} h`}`
      : 'at any time';
  return {
    bytes,
    warning: `The server may purge ${from.file} ${when}, and the job has not read all of it. Let the job catch up, or raise binlog_expire_logs_seconds`,
  };
}
