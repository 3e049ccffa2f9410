import { checked } from './checks.js';
import { quote } from './text.js';

// Millrace maps each letter to one letter, whatever stands around it. Java does not.

export function upper(sql: string): string {
  const result = `UPPER(REPLACE(${sql}, 'ß', 'ẞ'))`;
  return checked(result, `CHAR_LENGTH(${result}) <> CHAR_LENGTH(${sql})`, {
    code: 'NOT_SUPPORTED',
    message: 'A Flink job cannot compute upper of %s, since it would make several letters of one',
    value: sql,
  });
}

export function lower(sql: string): string {
  return `LOWER(REPLACE(REPLACE(${sql}, 'İ', 'i'), 'Σ', 'σ'))`;
}

export function lowerText(text: string): string {
  return text.replaceAll('İ', 'i').replaceAll('Σ', 'σ').toLowerCase();
}

/** Flink trims only the plain space, and Millrace every Unicode space. */
export function trimmed(sql: string, ...sides: readonly ('start' | 'end')[]): string {
  const patterns = { start: String.raw`\A\p{Zs}+`, end: String.raw`(?<!\p{Zs})\p{Zs}++\z` };
  return `REGEXP_REPLACE(${sql}, ${quote(sides.map((side) => patterns[side]).join('|'))}, '')`;
}
