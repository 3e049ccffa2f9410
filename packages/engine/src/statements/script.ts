import { MillraceError, throwIfCancelled, toMillraceError, yieldIfBusy } from '@millrace/core';
import type { StatementResult, WriteResult } from '../api.js';
import { locateTemporary } from '../catalog/lookup.js';
import { isChangesName } from '../changes/table.js';
import { runAttempts } from '../runtime/attempts.js';
import { Borrowed } from '../runtime/borrowed.js';
import type { CallState } from '../runtime/call-state.js';
import { openExecution, type Execution } from '../runtime/execution.js';
import { explainFailure } from '../runtime/failures.js';
import { DONE, drain, NOTHING_DONE, writeOf } from '../runtime/results.js';
import { traced, type Attributes } from '../runtime/tracing.js';
import { Transaction } from '../runtime/transaction.js';
import { parseScriptStatement } from '../sql/parse.js';
import { textOf, type Fragment } from '../sql/script.js';
import type { Statement, TransactionStatement } from '../sql/statements.js';
import { isWord } from '../sql/tokenizer.js';
import { dispatch } from './dispatch.js';
import { setAside } from './set-aside.js';

export interface ScriptResult {
  readonly result: StatementResult;
  readonly isLast: boolean;
  /** The label of what it changed. */
  readonly target?: string;
  /** What it adds to the script's total. A transaction's writes count at its COMMIT, and not before. */
  readonly counted?: WriteResult;
}

export type ScriptResults = AsyncGenerator<ScriptResult, void>;

/** Runs the statements of one call in turn, and has the transactions that they begin. */
export class Script {
  /** The transaction of `transaction` that the call is part of, which the script cannot end. */
  private readonly outer: Transaction | undefined;

  /** `isWatched` says that the caller sees each result as it comes, so none can be taken back. */
  constructor(
    private readonly call: CallState,
    private readonly statements: readonly Fragment[],
    private readonly isWatched: boolean,
  ) {
    this.outer = call.transaction;
  }

  async *run(): ScriptResults {
    const { call, statements } = this;
    try {
      for (let index = 0; index < statements.length; index++) {
        const end = this.endOfTransaction(index);
        if (end === undefined) yield* this.runStatement(index);
        else yield* await this.runTransaction(index, (index = end));
      }
      if (call.transaction !== this.outer)
        throw new MillraceError(
          'INVALID_STATEMENT',
          'The script ended inside a transaction, which was rolled back. End it with COMMIT, or use transaction() for several calls.',
        );
    } finally {
      if (call.transaction !== this.outer) await call.transaction!.rollback();
      await call.cleanups.run();
    }
  }

  /** Where a transaction begins that could be run again unseen: the index of its COMMIT or ROLLBACK. */
  private endOfTransaction(index: number): number | undefined {
    const { call, statements, isWatched } = this;
    const startsWith = (at: number, ...words: string[]): boolean =>
      isWord(statements[at]!.tokens[0], ...words);
    if (isWatched || call.transaction || call.options.onError || !startsWith(index, 'BEGIN', 'START'))
      return undefined;
    const end = statements.findIndex((_, at) => at > index && startsWith(at, 'COMMIT', 'ROLLBACK'));
    return end < 0 ? undefined : end;
  }

  /** A deadlock or a lost connection undoes a whole transaction, so the whole of it is tried again. */
  private async runTransaction(first: number, last: number): Promise<ScriptResult[]> {
    const { call } = this;
    const { steps } = call;
    let transaction: Transaction | undefined;
    const kept = new Map<number, Execution>();
    const tryOnce = async (): Promise<ScriptResult[]> => {
      const results: ScriptResult[] = [];
      call.steps = steps;
      for (let index = first; index <= last; index++) {
        for await (const each of this.runStatement(index, kept)) {
          await drain(each.result);
          results.push({ ...each, result: DONE });
        }
        transaction = call.transaction ?? transaction;
      }
      return results;
    };
    const execution = await openExecution(call, setAside);
    return runAttempts(execution, tryOnce, async () => {
      await transaction?.rollback();
      call.transaction = undefined;
      return transaction?.canRunAgain ?? false;
    }).finally(async () => {
      for (const each of [...kept.values(), execution]) await each.cleanups.run();
    });
  }

  /** `kept` holds executions open for another try, which so gets the rows that this one read from other catalogs. */
  private async *runStatement(index: number, kept?: Map<number, Execution>): ScriptResults {
    const { call } = this;
    const text = this.statements[index]!;
    const isLast = index === this.statements.length - 1;
    let statement: Statement | TransactionStatement | undefined;
    let execution: Execution | undefined;
    let done: Omit<ScriptResult, 'isLast'>;
    throwIfCancelled(call.signal);
    call.beginStatement(this.statements, index);
    try {
      try {
        statement = parseScriptStatement(text);
        await yieldIfBusy();
        if ('controls' in statement) done = await this.control(statement);
        else {
          call.spillsEarly = readsWholeTables(statement, text);
          execution = kept?.get(index) ?? (await openExecution(call, setAside));
          kept?.set(index, execution);
          done = await this.execute(execution, statement, text);
        }
      } catch (cause) {
        const error = execution
          ? await explainFailure(execution, cause)
          : toMillraceError(cause, 'INTERNAL_ERROR');
        call.transaction?.fail(error);
        if (!call.options.onError || error.code === 'CANCELLED') throw error;
        call.failStatement(text, error, await this.fillsTemporary(execution, statement));
        call.options.onError(error, { text: textOf(text), offset: text.tokens[0]!.start });
        return;
      }
      yield { ...done, isLast, target: call.target };
    } finally {
      if (!kept) await execution?.cleanups.run();
    }
  }

  private async execute(
    execution: Execution,
    statement: Statement,
    text: Fragment,
  ): Promise<Omit<ScriptResult, 'isLast'>> {
    const { transaction, options, session } = this.call;
    const operation = statement.kind.toUpperCase().replaceAll('-', ' ');
    const attributes = {
      'db.system.name': 'millrace',
      'db.operation.name': operation,
      'millrace.run_id': options.runId,
    };
    const run = (): Promise<StatementResult> =>
      traced(`millrace ${operation}`, attributes, () => dispatch(execution, statement, text), countsOf);
    const started = performance.now();
    // The program's rows may come from a query of this very transaction, which needs its turn first.
    for (const { kind, text: name } of (transaction ?? options.connections) && options.tables
      ? text.tokens
      : []) {
      if (kind === 'word' || kind === 'quoted')
        await execution.givenTable({ text: name, quoted: kind === 'quoted' })?.catch(() => undefined);
    }
    this.call.borrowed = transaction ? undefined : await Borrowed.open(execution);
    const result = await (transaction?.inTurn(run) ?? this.call.borrowed?.around(run) ?? run());
    session.engine.options.logger?.debug(`${operation} took ${Math.round(performance.now() - started)} ms`);
    if (transaction !== this.outer || result === DONE) return { result };
    return {
      result,
      counted:
        result.kind === 'done' ? { ...NOTHING_DONE, alreadyApplied: result.alreadyApplied } : writeOf(result),
    };
  }

  private async control({ controls }: TransactionStatement): Promise<Omit<ScriptResult, 'isLast'>> {
    const { call } = this;
    const { transaction } = call;
    const refuse = (why: string): MillraceError =>
      new MillraceError('INVALID_STATEMENT', `${controls} ${why}`);
    if (call.options.translator?.translatesAll)
      throw new MillraceError('NOT_SUPPORTED', `${controls} cannot be part of a pipeline`);
    if (this.outer)
      throw refuse('cannot stand inside transaction(), which commits when its function returns');
    if (controls === 'BEGIN') {
      if (transaction) throw refuse('cannot stand inside a transaction');
      call.transaction = await beginTransaction(call);
      return { result: DONE };
    }
    if (!transaction) throw refuse('has no BEGIN before it in its script');
    call.transaction = undefined;
    const total = await (controls === 'COMMIT' ? transaction.commit() : transaction.rollback());
    return total
      ? { result: { kind: 'done', alreadyApplied: total.alreadyApplied }, counted: total }
      : { result: DONE };
  }

  /** Later statements rely on a temporary table's rows, as they do on its declaration. */
  private async fillsTemporary(
    execution?: Execution,
    statement?: Statement | TransactionStatement,
  ): Promise<boolean> {
    if (!execution?.session.temporary || !statement || !('target' in statement)) return false;
    const { parts, isPath } = statement.target;
    return parts.length === 1 && !isPath && (await locateTemporary(execution, parts[0]!)).table !== undefined;
  }
}

export async function beginTransaction(call: CallState): Promise<Transaction> {
  const execution = await openExecution(call, setAside);
  let borrowed: Borrowed | undefined;
  try {
    borrowed = await Borrowed.open(execution);
    await borrowed?.pause();
    return new Transaction(execution, call.nextStep(), borrowed);
  } catch (error) {
    await borrowed?.undo();
    await execution.cleanups.run();
    throw error;
  }
}

/** They may hold all of a table's rows, whatever its size. */
function readsWholeTables(statement: Statement, text: Fragment): boolean {
  if (statement.kind === 'statement-set')
    return statement.members.some((member) => readsWholeTables(member.statement, member.text));
  if (statement.kind === 'sync' || statement.kind === 'compare') return true;
  return (
    'target' in statement && text.tokens.some((token) => token.kind !== 'string' && isChangesName(token.text))
  );
}

function countsOf(result: StatementResult): Attributes {
  const { inserted, updated, deleted } = writeOf(result) ?? {};
  return { 'millrace.inserted': inserted, 'millrace.updated': updated, 'millrace.deleted': deleted };
}
