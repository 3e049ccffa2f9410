import type { SqlPosition } from '@millrace/core';
import { printable } from '../output/escape.js';
import { maskSecrets } from '../secrets.js';

const SHOWN_BEFORE = 60;
const SHOWN_AFTER = 40;

export function lineAndColumn({ sql, offset }: SqlPosition): { line: number; column: number } {
  const lines = sql.slice(0, offset).split(/\r\n?|\n/);
  return { line: lines.length, column: [...lines.at(-1)!].length + 1 };
}

/** Enough to place a caret under Chinese, Japanese and Korean text, emoji and accents. */
function widthOf(text: string): number {
  const wide = text.match(
    /[\p{Script=Han}\p{Script=Hangul}\p{Emoji_Presentation}\u3000-\u30ff\uff01-\uff60]/gu,
  );
  return [...text.replace(/\p{M}/gu, '')].length + (wide?.length ?? 0);
}

/** The line of SQL, with a caret under the position. */
export function excerpt(position: SqlPosition): string {
  const sql = maskSecrets(position.sql);
  const offset = Math.min(position.offset, sql.trimEnd().length);
  const show = (text: string): string => printable(text.toWellFormed().replaceAll('\t', '  '));
  const before = sql
    .slice(0, offset)
    .split(/[\r\n]/)
    .at(-1)!;
  const after = sql.slice(offset).split(/[\r\n]/, 1)[0]!;
  const left = `  ${lineAndColumn({ sql, offset }).line} | ${before.length > SHOWN_BEFORE ? '…' : ''}${show(before.slice(-SHOWN_BEFORE))}`;
  const right = `${show(after.slice(0, SHOWN_AFTER))}${after.length > SHOWN_AFTER ? '…' : ''}`;
  return `${left}${right}\n${' '.repeat(widthOf(left))}^`;
}
