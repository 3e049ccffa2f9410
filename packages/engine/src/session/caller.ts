import { MillraceError, yieldIfBusy } from '@millrace/core';
import type { StatementOptions } from '../api.js';
import type { CallState } from '../runtime/call-state.js';
import { finishScansBefore, ResultReader } from '../runtime/result-reader.js';
import { splitScript } from '../sql/script.js';
import { tokenizeInTurns } from '../sql/tokenizer.js';
import { Script, type ScriptResults } from '../statements/script.js';

/** Makes the state of one call, which ends when the signal aborts. */
export type CallOpener = (options: StatementOptions, signal: AbortSignal) => Promise<CallState>;

/** Runs the script of one call of `execute`, `query` or `script`, at the pace at which the program takes its results. */
export class Caller extends ResultReader {
  readonly controller: AbortController = new AbortController();
  warnings: string[] = [];
  /** The program has had the last result, and no transaction is left open. */
  isComplete = true;

  /** `takes` says which results the program reads as they come. */
  constructor(public takes: 'every' | 'last' | 'none') {
    super();
  }

  async *run(open: CallOpener, sql: string, options: StatementOptions): ScriptResults {
    const call = await open(options, this.controller.signal);
    if (typeof sql !== 'string') throw new MillraceError('INVALID_CONFIG', 'The SQL must be a string');
    const { transaction } = call;
    const statements = splitScript(sql, await tokenizeInTurns(sql));
    await yieldIfBusy();
    call.collectWarning = (message) => this.warnings.push(message);
    let left = statements.length;
    const resume = (): void => {
      this.use = this.takes === 'every' || (this.takes === 'last' && left === 1) ? 'each' : 'all';
      this.setBusy(true);
      left--;
    };
    this.attach(call);
    try {
      resume();
      await finishScansBefore(statements, call.signal);
      for await (const result of new Script(call, statements, this.takes === 'every').run()) {
        this.isComplete = result.isLast && call.transaction === transaction;
        this.setBusy(false);
        let isLeft = true;
        try {
          yield result;
          isLeft = false;
        } finally {
          // Otherwise cleaning up would wait for the server's next rows.
          if (isLeft && this.hasOpenScan) this.controller.abort(new Error('Its iterator was left'));
        }
        resume();
      }
      this.isComplete = true;
    } finally {
      this.setBusy(false);
    }
  }
}
