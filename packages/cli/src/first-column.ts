import type { Session } from '@millrace/engine';

/** The names that a SHOW or DESCRIBE lists. */
export async function firstColumn(
  session: Pick<Session, 'query'>,
  sql: string,
  signal: AbortSignal,
  onWarning?: (message: string) => void,
): Promise<string[]> {
  const names: string[] = [];
  for await (const row of session.query(sql, { signal, onWarning }))
    names.push(Object.values(row)[0] as string);
  return names;
}
