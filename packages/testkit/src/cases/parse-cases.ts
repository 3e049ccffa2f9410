import { messageOf, type ErrorCode, type WriteCounts } from '@millrace/core';
import type { SettingValues } from '@millrace/engine';
import { toCapability, type Capability } from '../capabilities.js';
import { parseTable, type CaseTable } from './parse-table.js';

// The format is described in this package's README.

export type CaseStep = { readonly line: number } & (
  | { readonly kind: 'holds'; readonly table: string; readonly rows: readonly string[] }
  | { readonly kind: 'rows'; readonly sql: string; readonly rows: readonly string[] }
  | { readonly kind: 'ok'; readonly sql: string }
  | { readonly kind: 'counts'; readonly sql: string; readonly counts: Partial<WriteCounts> }
  | { readonly kind: 'error'; readonly sql: string; readonly code: ErrorCode; readonly message: RegExp }
);

export interface SqlCase {
  readonly name: string;
  readonly needs: Capability[];
  /** The case runs again under each of these. */
  readonly alsoWith: SettingValues[];
  readonly tables: Map<string, CaseTable>;
  readonly steps: CaseStep[];
}

function parseCounts(text: string): Partial<WriteCounts> {
  const pairs = text.split(', ').map((part): [string, number] => {
    const [, action, count] = /^(inserted|updated|deleted) (\d+)$/.exec(part) ?? [];
    if (!action) throw new Error(`Not an expectation: ${text}`);
    return [action, Number(count)];
  });
  return Object.fromEntries(pairs);
}

function parseStatement(lines: readonly string[], line: number): CaseStep {
  const arrow = lines.findIndex((text) => text.startsWith('--> '));
  if (arrow < 1) throw new Error('A statement must be followed by "--> " and what is expected');
  const sql = lines.slice(0, arrow).join('\n');
  const [expectation, rows] = [lines[arrow]!.slice('--> '.length), lines.slice(arrow + 1)];
  if (expectation === 'rows') return { line, kind: 'rows', sql, rows };
  if (rows.length > 0) throw new Error('A blank line must follow the expectation');
  if (expectation === 'ok') return { line, kind: 'ok', sql };
  const [, code, message = '.'] = /^error (\w+)(?: (.+))?$/.exec(expectation) ?? [];
  if (code) return { line, kind: 'error', sql, code: code as ErrorCode, message: new RegExp(message, 'i') };
  return { line, kind: 'counts', sql, counts: parseCounts(expectation) };
}

function addDirective(sqlCase: SqlCase, text: string): void {
  const [, needs] = /^needs: (.+)$/.exec(text) ?? [];
  const [, key, value] = /^also with: (\S+) = (\S+)$/.exec(text) ?? [];
  if (needs) sqlCase.needs.push(...needs.split(', ').map(toCapability));
  else if (key && value) sqlCase.alsoWith.push({ [key]: value });
  else throw new Error(`Not a directive: ${text}`);
}

export function parseCases(text: string, file: string): SqlCase[] {
  const cases: SqlCase[] = [];
  const sharedTables = new Map<string, CaseTable>();

  function addBlock([first = '', ...rest]: readonly string[], line: number): void {
    const current = cases.at(-1);
    if (first.startsWith('=== ')) {
      const next = {
        name: first.slice(4),
        needs: [],
        alsoWith: [],
        tables: new Map(sharedTables),
        steps: [],
      };
      for (const directive of rest) addDirective(next, directive);
      cases.push(next);
    } else if (/^(table|source) /.test(first)) {
      const table = parseTable(first, rest);
      (current?.tables ?? sharedTables).set(table.name, table);
    } else if (!current) {
      throw new Error('Only tables may come before the first case');
    } else if (first.startsWith('holds ')) {
      current.steps.push({ line, kind: 'holds', table: first.slice('holds '.length), rows: rest });
    } else {
      current.steps.push(parseStatement([first, ...rest], line));
    }
  }

  let line = 1;
  for (const block of text.replaceAll('\r\n', '\n').split('\n\n')) {
    const lines = block.split('\n');
    const content = lines.filter((each) => each !== '' && !each.startsWith('#'));
    try {
      if (content.length > 0) addBlock(content, line);
    } catch (cause) {
      throw new Error(`${file}:${line}: ${messageOf(cause)}`, { cause });
    }
    line += lines.length + 1;
  }
  return cases;
}
