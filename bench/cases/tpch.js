// TPC-H's queries on PostgreSQL's tables and on lake tables. DuckDB's extension makes the data, the queries and the answers.
import { join } from 'node:path';
import { postgres } from '@millrace/connector-postgres';
import { pythonVenv, run } from '@millrace/e2e';
import { createEngine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { withPostgres } from '../data/postgres.js';
import { hosted, reportStalls } from '../runner/hosted.js';

/** DuckDB divides decimals as doubles, and the engine rounds a quotient to six places or more. */
function isSame(ours, theirs) {
  if (String(ours) === String(theirs)) return true;
  return ours !== null && theirs !== null && Math.abs(ours - theirs) <= 1e-6 + 1e-12 * Math.abs(theirs);
}

function checkAnswers(answers, results) {
  answers.forEach((answer, query) => {
    const rows = results[query].map(Object.values);
    const isRight = (row, at) =>
      row.length === rows[at].length && row.every((cell, column) => isSame(rows[at][column], cell));
    if (rows.length !== answer.length || !answer.every(isRight))
      throw new Error(`Q${query + 1} gave other rows than DuckDB`);
  });
}

export default {
  services: ['postgres'],

  run: (tools) =>
    withPostgres(tools, async ({ url, schema, client, psql }) => {
      const { dir, size, compare, report } = tools;
      const scale = size(50, 5) / 1000;
      const python = await pythonVenv(['duckdb==1.5.5', 'duckdb-extension-tpch==1.5.5']);
      const generator = join(import.meta.dirname, '../peers/tpch_data.py');
      const { tables, queries, answers } = JSON.parse(await run(python, [generator, String(scale), dir]));

      const lake = tableStore({ warehouse: join(dir, 'warehouse') });
      const db = await createEngine({ catalogs: { pg: postgres({ url }), lake } });
      try {
        await db.execute(`CREATE SCHEMA lake.${schema}`);
        for (const [name, columns] of Object.entries(tables)) {
          const table = `${schema}.${name}`;
          await client.query(`CREATE TABLE ${table} (${columns})`);
          const { command, options } = psql('load', `\\copy ${table} FROM '${join(dir, name)}.csv' CSV`);
          await run(command[0], command.slice(1), options);
          await client.query(`VACUUM ANALYZE ${table}`);
          await db.execute(
            `CREATE TABLE lake.${table} (${columns}); INSERT INTO lake.${table} FROM pg.${table}`,
          );
        }
      } finally {
        await db.close();
      }

      const side = (name, catalog) =>
        hosted(tools, {
          name,
          statements: queries.map((sql) => `USE ${catalog}.${schema}; ${sql}`),
          check: (...results) => checkAnswers(answers, results),
        });
      const [subject, peer] = [await side('PostgreSQL', 'pg'), await side('lake tables', 'lake')];
      await compare({
        title: `TPC-H's 22 queries at scale factor ${scale}`,
        subject,
        peer,

        warmups: 0,
      });
      const ratios = queries.map((_, query) => {
        const times = [
          subject.median('seconds', query),
          peer.median('seconds', query),
          subject.median('reading', query),
        ];
        const [ours, onLake, scans] = times.map((seconds) => Math.round(seconds * 1000));
        const value = ours / (2 * onLake + scans);
        report({
          title: `Q${query + 1}: ${ours} ms, over twice ${onLake} ms plus scans of ${scans} ms`,
          value,
        });
        return value;
      });
      report({ title: 'The worst ratio', value: Math.max(...ratios), atMost: 1 });
      reportStalls(tools, subject);
    }),
};
