import { readFile } from 'node:fs/promises';
import { getSystemErrorMap } from 'node:util';
import { messageOf, MillraceError } from '@millrace/core';

/** UTF-8, or UTF-16 as Windows PowerShell writes it. A stray byte must not become U+FFFD in someone's table. */
export function decodeText(bytes: Buffer, label: string): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const line = bytes.toString().split('\ufffd')[0]!.split('\n').length;
    throw new MillraceError('INVALID_CONFIG', `${label} is not UTF-8, at line ${line}. Save it as UTF-8`);
  }
}

export function reasonOf(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}

export async function readText(path: string): Promise<string> {
  const bytes = await readFile(path).catch((cause: unknown) => {
    throw new MillraceError('INVALID_CONFIG', `Cannot read ${path}: ${reasonOf(cause)}`, { cause });
  });
  return decodeText(bytes, path);
}
