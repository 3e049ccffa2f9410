import { parentPort } from 'node:worker_threads';
import { antlr4tsSQL, PredictionMode, SQLDialect } from 'antlr4ts-sql';

const grammar = new antlr4tsSQL(SQLDialect.PLSQL);

function syntaxError(sql, mode) {
  const places = [];
  const listener = {
    syntaxError: (_recognizer, _symbol, line, column) =>
      places.push(sql.split('\n')[line - 1].slice(column, column + 40)),
  };
  const parser = grammar.getParser(grammar.getTokens(`${sql};`, [listener]), [listener]);
  parser.interpreter.setPredictionMode(mode);
  const script = parser.sql_script();
  if (places.length > 0) return `syntax error at "${places[0]}"`;
  // The grammar lets a script do without semicolons, so trailing words could pass for a second statement.
  const whole = script.unit_statement().length === 1 && script.sql_plus_command().length === 0;
  return whole ? undefined : 'not one statement';
}

// The quick mode accepts nothing that the full one would refuse.
parentPort.on('message', (sql) =>
  parentPort.postMessage(syntaxError(sql, PredictionMode.SLL) && syntaxError(sql, PredictionMode.LL)),
);
