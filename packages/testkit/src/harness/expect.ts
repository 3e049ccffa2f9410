import { messageOf, MillraceError, type ErrorCode, type WriteCounts } from '@millrace/core';

const SHOWN_LINES = 30;

function listing(lines: readonly string[]): string {
  const shown = lines.slice(0, SHOWN_LINES).map((line) => `\n  ${line.slice(0, 300)}`);
  return `${shown.join('') || ' nothing'}${lines.length > SHOWN_LINES ? `\n  … ${lines.length} in all` : ''}`;
}

export function expectLines(what: string, actual: readonly string[], expected: readonly string[]): void {
  if (actual.length === expected.length && actual.every((line, index) => line === expected[index])) return;
  throw new Error(`${what}\nExpected:${listing(expected)}\nFound:${listing(actual)}`);
}

export function expectTrue(condition: boolean, otherwise: string): void {
  if (!condition) throw new Error(otherwise);
}

export function expectCounts(what: string, actual: WriteCounts, expected: Partial<WriteCounts>): void {
  const show = ({ inserted = 0, updated = 0, deleted = 0 }: Partial<WriteCounts>): string[] => [
    `inserted ${inserted}, updated ${updated}, deleted ${deleted}`,
  ];
  expectLines(what, show(actual), show(expected));
}

/** `work` must reject with this code, and a message that matches. */
export async function expectError(
  what: string,
  work: Promise<unknown>,
  code: ErrorCode,
  message = /./,
): Promise<void> {
  const wanted = `${what}\nExpected ${code} matching ${String(message)}`;
  try {
    await work;
  } catch (cause) {
    const found = cause instanceof MillraceError ? cause.code : 'an error with no code';
    if (found === code && message.test(messageOf(cause))) return;
    throw new Error(`${wanted}, and found ${found}: ${messageOf(cause)}`, { cause });
  }
  throw new Error(`${wanted}, but it succeeded`);
}
