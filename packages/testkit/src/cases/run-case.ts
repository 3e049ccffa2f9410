import { readdirSync, readFileSync } from 'node:fs';
import { messageOf, MillraceError } from '@millrace/core';
import { toCapability, type Capability } from '../capabilities.js';
import type { Check } from '../checks/check.js';
import { shapeNeeds, withClause } from '../harness/tables.js';
import type { Trial } from '../harness/trial.js';
import { parseCases, type CaseStep, type SqlCase } from './parse-cases.js';

const FOLDER = new URL('../../cases/', import.meta.url);
const PLACEHOLDER = /\{(\w+)\}/g;
const CHANGE = /^(UPDATE|DELETE|MERGE)(?: FROM| INTO)? \{(\w+)\}/i;

const statementsOf = ({ steps }: SqlCase): string[] =>
  steps.flatMap((step) => ('sql' in step ? [step.sql] : []));

function placeholdersOf(sqlCase: SqlCase): Set<string> {
  return new Set([...statementsOf(sqlCase).join().matchAll(PLACEHOLDER)].map((match) => match[1]!));
}

/** What the case declares, and what its tables and statements imply. */
function needsOf(sqlCase: SqlCase): Capability[] {
  const needs = [...sqlCase.needs];
  for (const name of placeholdersOf(sqlCase)) {
    const table = sqlCase.tables.get(name);
    if (table?.kind === 'table') needs.push(...shapeNeeds(table.shape));
  }
  for (const sql of statementsOf(sqlCase)) {
    if (/^INSERT /i.test(sql)) needs.push('insert');
    const [, verb, target = ''] = CHANGE.exec(sql) ?? [];
    if (verb) needs.push(toCapability(verb.toLowerCase()));
    if (sqlCase.tables.get(target)?.shape.primaryKey.length === 0) needs.push('keyless-changes');
  }
  return needs;
}

/** Makes the tables that the case names, and gives the SQL for each placeholder. */
async function setUp({ rig }: Trial, sqlCase: SqlCase): Promise<Map<string, string>> {
  const texts = new Map([['with', withClause(rig.subject.tableProperties)]]);
  const altered = statementsOf(sqlCase).some((sql) => /^(ALTER|DROP) /.test(sql));
  for (const name of placeholdersOf(sqlCase)) {
    const table = sqlCase.tables.get(name);
    if (table?.kind === 'table') texts.set(name, await rig.makeTable(table.shape, table.rows, altered));
    else if (table) texts.set(name, rig.given.add(table.shape.columns, table.rows));
    else if (!texts.has(name)) texts.set(name, rig.reserveTable());
  }
  return texts;
}

async function runStep(trial: Trial, step: CaseStep, texts: ReadonlyMap<string, string>): Promise<void> {
  const expand = (sql: string): string =>
    sql.replace(PLACEHOLDER, (whole, name: string) => texts.get(name) ?? whole);
  if (step.kind === 'holds') return trial.expectTable(expand(`{${step.table}}`), step.rows);
  const sql = expand(step.sql);
  if (step.kind === 'ok') await trial.execute(sql);
  else if (step.kind === 'counts') await trial.expectWrite(sql, step.counts);
  else if (step.kind === 'error') await trial.expectFailure(sql, step.code, step.message);
  else {
    await trial.expectRows(sql, step.rows);
    await trial.expectRows(sql, step.rows, { settings: { pushdown: false } });
  }
}

async function runCase(trial: Trial, sqlCase: SqlCase, file: string): Promise<void> {
  const texts = await setUp(trial, sqlCase);
  for (const step of sqlCase.steps) {
    await runStep(trial, step, texts).catch((cause: unknown) => {
      const problem = cause instanceof MillraceError ? `${trial.lastSql}\n${cause.code}: ` : '';
      throw new Error(`${file}:${step.line}: ${problem}${messageOf(cause)}`, { cause });
    });
  }
}

/** The cases of the data files. A file's name is its group. */
export function caseChecks(): Check[] {
  const files = readdirSync(FOLDER).filter((file) => file.endsWith('.cases'));
  return files.sort().flatMap((file) =>
    parseCases(readFileSync(new URL(file, FOLDER), 'utf8'), file).flatMap((sqlCase) =>
      [{}, ...sqlCase.alsoWith].map((settings): Check => {
        const [setting] = Object.entries(settings);
        return {
          group: file.replace('.cases', ''),
          name: setting ? `${sqlCase.name} (${setting.join(' ')})` : sqlCase.name,
          needs: setting?.[1] === 'task' ? [...needsOf(sqlCase), 'task-retries'] : needsOf(sqlCase),
          settings,
          run: (trial) => runCase(trial, sqlCase, file),
        };
      }),
    ),
  );
}
