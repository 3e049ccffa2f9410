import { Worker } from 'node:worker_threads';
import { replaceTokens } from './tokens.js';

/** The grammar knows only single words as the values of a session's parameters. Oracle documents these too. */
const SESSION_VALUE = /^(ALTER SESSION SET \w+ = )(?:'[^']*'|\d+|READ COMMITTED)$/;
/** It also lacks the sign of a NUMBER's scale. */
const NEGATIVE_SCALE = /(NUMBER\(\d+,)-/g;

/** The PL/SQL grammar of the ANTLR project. It has a thread of its own, outside jest's slow sandbox. */
export class Grammar {
  private readonly worker = new Worker(new URL('grammar-worker.js', import.meta.url), { execArgv: [] });
  private readonly waiting: ((error: string | undefined) => void)[] = [];
  private readonly verdicts = new Map<string, Promise<string | undefined>>();

  constructor() {
    this.worker.on('message', (error: string | undefined) => this.waiting.shift()!(error));
  }

  syntaxError(sql: string): Promise<string | undefined> {
    const shape = shapeOf(sql);
    if (!this.verdicts.has(shape)) {
      this.verdicts.set(shape, new Promise((resolve) => this.waiting.push(resolve)));
      this.worker.postMessage(sql.replace(SESSION_VALUE, '$1word').replace(NEGATIVE_SCALE, '$1'));
    }
    return this.verdicts.get(shape)!;
  }

  async stop(): Promise<void> {
    await this.worker.terminate();
  }
}

/** Statements that differ only in their quoted names, strings and digits parse alike, and parsing is slow. */
function shapeOf(sql: string): string {
  return replaceTokens(sql, (token) => (/^["']/.test(token) ? token[0]! : token.replace(/^\d+$/, '0')));
}
