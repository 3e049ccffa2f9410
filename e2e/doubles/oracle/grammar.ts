import { createRequire } from 'node:module';
import type * as Grammars from 'antlr4ts-sql';
import { replaceTokens } from './tokens.js';

const { antlr4tsSQL, SQLDialect } = createRequire(import.meta.url)('antlr4ts-sql') as typeof Grammars;
const grammar = new antlr4tsSQL(SQLDialect.PLSQL);
const verdicts = new Map<string, string | undefined>();

/** Statements that differ only in their quoted names, strings and digits parse alike, and parsing is slow. */
function shapeOf(sql: string): string {
  return replaceTokens(sql, (token) => (/^["']/.test(token) ? token[0]! : token.replace(/^\d+$/, '0')));
}

/** What the PL/SQL grammar of the ANTLR project has against a statement. */
export function syntaxError(sql: string): string | undefined {
  const shape = shapeOf(sql);
  if (!verdicts.has(shape)) verdicts.set(shape, parse(sql));
  return verdicts.get(shape);
}

function parse(sql: string): string | undefined {
  const places: string[] = [];
  const listener = {
    syntaxError: (_recognizer: unknown, _symbol: unknown, line: number, column: number) =>
      void places.push(sql.split('\n')[line - 1]!.slice(column, column + 40)),
  };
  const parser = grammar.getParser(grammar.getTokens(`${sql};`, [listener]), [listener]);
  // The grammar lets a script do without semicolons, so trailing words could pass for a second statement.
  const script = (parser as Grammars.PlSQLGrammar.PlSqlParser).sql_script();
  if (places.length > 0) return `syntax error at "${places[0]}"`;
  return script.unit_statement().length === 1 && script.sql_plus_command().length === 0
    ? undefined
    : 'not one statement';
}
