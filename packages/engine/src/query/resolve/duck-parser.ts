import { MillraceError, type SqlRuntime } from '@millrace/core';
import { quoteString } from '@millrace/duckdb';
import { BoundedCache } from '../bounded-cache.js';
import type { DuckQuery } from './duck-syntax.js';
import type { DuckText } from './duck-text.js';

interface Serialized {
  readonly error_message?: string;
  readonly position?: string;
  readonly statements?: readonly { readonly node: DuckQuery }[];
}

const parsed = new BoundedCache<readonly DuckQuery[]>();

export async function parseQueries(text: DuckText, runtime: SqlRuntime): Promise<readonly DuckQuery[]> {
  return parsed.get(text.text, async () => {
    const [row] = await runtime.query(`SELECT json_serialize_sql(${quoteString(text.text)}) AS tree`);
    const result = JSON.parse(row!.tree as string) as Serialized;
    if (result.statements) return result.statements.map(({ node }) => node);
    throw parseError(result, text);
  });
}

function parseError({ error_message: message = '', position: byte }: Serialized, text: DuckText): MillraceError {
  if (/max expression depth|too deep|memory exhausted/i.test(message)) {
    return new MillraceError('LIMIT_EXCEEDED', 'An expression nests too deeply. Split it up.');
  }
  if (message.startsWith('Only SELECT')) return new MillraceError('NOT_SUPPORTED', 'Only a query may stand inside another statement');
  const position = text.positionAt(Number(byte));
  if (!position || !/^syntax error/i.test(message)) return new MillraceError('SYNTAX_ERROR', message, { position });
  // The message is made anew, since DuckDB's may quote our own text around the user's, or a password.
  const token = text.tokenAt(Number(byte));
  const place = !token ? 'the end of the statement' : token.kind === 'string' ? 'a string' : `"${token.text.slice(0, 60)}"`;
  const hint = token?.text === '-' ? '. A name with a hyphen needs double quotes.' : '';
  return new MillraceError('SYNTAX_ERROR', `Syntax error at or near ${place}${hint}`, { position });
}
