import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

/**
 * Another implementation of a table format, in a process that serves a whole suite. It takes one JSON request
 * a line, `{ op, … }`, and answers each with `{ result }` or `{ error }`.
 */
export class Peer {
  private readonly child;
  private readonly answers;
  private readonly exited;
  private log = '';

  constructor(program: string, args: string[], env = {}) {
    this.child = spawn(program, args, { env: { ...process.env, ...env } });
    this.exited = once(this.child, 'close');
    this.child.stderr.on('data', (text) => (this.log = (this.log + text).slice(-4000)));
    this.child.stdin.on('error', () => undefined);
    this.answers = createInterface({ input: this.child.stdout })[Symbol.asyncIterator]();
  }

  static java(classpath: string, main: string, warehouse: string) {
    const quickStart = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Xmx1g'];
    return new Peer('java', [...quickStart, '-Duser.timezone=UTC', main, warehouse], {
      CLASSPATH: classpath,
    });
  }

  static python(interpreter: string, script: string, warehouse: string) {
    return new Peer(interpreter, ['-B', script, warehouse], { PYTHONPATH: import.meta.dirname });
  }

  async call(op: string, request: object = {}): Promise<any> {
    this.child.stdin.write(`${JSON.stringify({ op, ...plain(request) })}\n`);
    const { value: line, done } = await this.answers.next();
    if (done) throw new Error(`The peer ended during ${op}:\n${this.log}`);
    const { result, error } = JSON.parse(line);
    if (error) throw new Error(`The peer failed at ${op}: ${error}`);
    return result;
  }

  async rows(table: string, request: object = {}) {
    return sorted(await this.call('read', { table, ...request }));
  }

  async close() {
    this.child.stdin.end();
    await this.exited;
  }
}

/** A value as peers send it: longs and special floats are strings, bytes are hexadecimal, maps are pairs. */
export function plain(value: any): any {
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  if (typeof value !== 'object' || value === null) return value;
  if (ArrayBuffer.isView(value)) return Buffer.from(value as Uint8Array).toString('hex');
  if (Array.isArray(value)) return value.map(plain);
  if (value instanceof Map) return [...value].map(plain);
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, plain(member)]));
}

/** Plain rows in an order that depends only on their values. */
export function sorted(rows: readonly object[]): any[] {
  const keyed = rows.map(plain).map((row) => ({ row, key: JSON.stringify(Object.entries(row).sort()) }));
  return keyed.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key)).map(({ row }) => row);
}
