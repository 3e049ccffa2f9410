import { flinkRefusal, MillraceError, type ErrorCode } from '@millrace/core';
import { quote } from './text.js';

// Flink SQL cannot raise an error. But a text that is no boolean fails its CAST, and the failure quotes it.

const CODES = [
  'INVALID_VALUE',
  'CONSTRAINT_VIOLATION',
  'MERGE_TARGET_ROW_MULTIPLE_MATCHES',
  'NOT_SUPPORTED',
] as const;
const RAISED = new RegExp(`Cannot parse '(${CODES.join('|')}): ([^]*?)' as BOOLEAN`);

/** A check repeats its operands, so nested ones grow fast. */
const LONGEST_CHECK = 200_000;

export interface Failure {
  readonly code?: (typeof CODES)[number];
  readonly message: string;
  /** SQL for a value, which the message shows in the place of `%s`. */
  readonly value?: string;
}

/** A condition that fails the job where `wrong` is true, and holds anywhere else. */
export function failIf(wrong: string, { code = 'INVALID_VALUE', message, value }: Failure): string {
  const text = `${code}: ${message}`;
  const at = text.indexOf('%s');
  const raised =
    value === undefined
      ? quote(text)
      : `${quote(`${text.slice(0, at)}'`)} || CAST(${value} AS STRING) || ${quote(`'${text.slice(at + 2)}`)}`;
  return `CAST(CASE WHEN ${wrong} THEN ${raised} ELSE 'true' END AS BOOLEAN)`;
}

/** The value of `sql`, but where `wrong` is true the job fails. */
export function checked(sql: string, wrong: string, failure: Failure): string {
  if (sql.length + wrong.length > LONGEST_CHECK)
    throw flinkRefusal('check a calculation that is nested this deeply. Move a part of it into a subquery.');
  return `CASE WHEN ${failIf(wrong, failure)} THEN ${sql} END`;
}

/** The error that a check raised, if Flink's message tells of one. */
export function raisedIn(message: string): MillraceError | undefined {
  const [, code, text] = RAISED.exec(message) ?? [];
  return text === undefined
    ? undefined
    : new MillraceError(code as ErrorCode, `${text}. The job has failed.`);
}
