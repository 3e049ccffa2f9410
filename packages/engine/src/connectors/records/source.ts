import { setImmediate } from 'node:timers/promises';
import {
  displayName,
  isRetryable,
  MillraceError,
  throwIfCancelled,
  toMillraceError,
  unlessAborted,
  type TextPage,
} from '@millrace/core';
import type { RecordSource } from '../../api.js';
import type { RecordEncoder } from './encoder.js';
import { spentRows } from './query-result.js';

/** Goes through the source once. The last page may be empty. */
export async function* encodedPages(
  name: string,
  source: RecordSource,
  encoder: RecordEncoder,
  signal: AbortSignal,
): AsyncGenerator<TextPage, void> {
  if (spentRows.has(source)) {
    const message = `The rows of ${displayName(name)} have been read before, and would now be none. Give each call a new iterator or query`;
    throw new MillraceError('INVALID_CONFIG', message);
  }
  if ('next' in source) spentRows.add(source);
  try {
    if (Symbol.asyncIterator in source) {
      yield* asynchronousPages(source[Symbol.asyncIterator](), encoder, signal);
    } else {
      for (const record of source) {
        const page = encoder.add(record);
        if (!page) continue;
        yield page;
        await setImmediate();
        throwIfCancelled(signal);
      }
    }
    yield encoder.flush();
  } catch (error) {
    const doing = `The rows of ${displayName(name)} failed after row ${encoder.rowCount}`;
    // The source cannot be read again, so even a transient fault of another statement's is final here.
    if (isRetryable(error)) {
      throw new MillraceError(error.code, `${doing}: ${error.message}`, { cause: error });
    }
    throw toMillraceError(error, 'EXTERNAL_ERROR', doing);
  }
}

async function* asynchronousPages(
  iterator: AsyncIterator<object>,
  encoder: RecordEncoder,
  signal: AbortSignal,
): AsyncGenerator<TextPage, void> {
  let ended = false;
  const fill = async (): Promise<TextPage | undefined> => {
    while (!signal.aborted) {
      const next = await iterator.next();
      if (next.done) break;
      const page = encoder.add(next.value);
      if (page) return page;
    }
    throwIfCancelled(signal);
    ended = true;
    return undefined;
  };
  try {
    for (let page; (page = await unlessAborted(fill(), signal));) yield page;
  } finally {
    // A source that hangs would hold up its own `return`, and with it the cancellation.
    const closing = ended ? undefined : Promise.resolve(iterator.return?.()).catch(() => undefined);
    if (!signal.aborted) await closing;
  }
}
