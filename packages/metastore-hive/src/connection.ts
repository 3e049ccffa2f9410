import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { Method, Refusal } from './api.js';
import { i32, Incomplete, Input, string, struct } from './thrift.js';

const VERSION = 0x8001 << 16;
const [CALL, REPLY, FAILURE] = [1, 2, 3];
const exception = struct<{ readonly message?: string }>({ message: [1, string] });

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** The metastore has answered with an exception. */
export class Refused extends Error {
  constructor(
    message: string | undefined,
    readonly refusal?: Refusal,
  ) {
    super(message ?? 'it gave no reason');
  }
}

/** One socket, with one call at a time. Any error but `Refused` closes it. */
export class Connection {
  private listener?: { data(chunk: Buffer): void; fail(error: Error): void };

  private constructor(
    private readonly socket: Socket,
    private readonly timeout: number,
  ) {
    socket
      .on('data', (chunk) => (this.listener ? this.listener.data(chunk) : socket.destroy()))
      .on('error', (error) => this.listener?.fail(error))
      .on('close', () => this.listener?.fail(new Error('the connection was closed')));
  }

  static async open(address: Address, timeout: number): Promise<Connection> {
    const socket = connect({ ...address, timeout, noDelay: true, keepAlive: true });
    socket.on('timeout', () => socket.destroy(new Error(`there was no reply within ${timeout} ms`)));
    await once(socket, 'connect');
    return new Connection(socket, timeout);
  }

  get isOpen(): boolean {
    return this.socket.readyState === 'open';
  }

  async call<Arguments, Result>(method: Method<Arguments, Result>, args: Arguments): Promise<Result> {
    const head = [i32.write(VERSION | CALL), string.write(method.name), i32.write(0)];
    const request = Buffer.concat([...head, method.arguments.write(args)]);
    try {
      return await new Promise<Result>((resolve, fail) => {
        // A reply does not say how long it is, so each try at reading it finds out whether it is whole.
        let received = Buffer.alloc(0);
        const data = (chunk: Buffer): void => {
          received = Buffer.concat([received, chunk]);
          try {
            resolve(readReply(new Input(received), method));
          } catch (error) {
            if (!(error instanceof Incomplete))
              fail(error instanceof Error ? error : new Error(String(error)));
          }
        };
        this.listener = { data, fail };
        this.socket.setTimeout(this.timeout).ref();
        this.socket.write(request, (error) => error && fail(error));
      });
    } catch (error) {
      if (!(error instanceof Refused)) this.close();
      throw error;
    } finally {
      this.listener = undefined;
      this.socket.setTimeout(0).unref();
    }
  }

  close(): void {
    this.socket.destroy();
  }
}

function readReply<Result>(input: Input, { name, result, refusals }: Method<unknown, Result>): Result {
  const kind = i32.read(input) ^ VERSION;
  if ((kind !== REPLY && kind !== FAILURE) || string.read(input) !== name)
    throw new Error("the reply is not in Thrift's plain binary protocol");
  i32.read(input);
  if (kind === FAILURE) throw new Refused(exception.read(input).message);
  // The reply is a struct with at most one field: the result as number 0, or an exception.
  if (input.byte() === 0) {
    if (result) throw new Refused(`${name} gave no result`);
    return undefined as Result;
  }
  const id = input.take(2).readInt16BE();
  const value =
    id === 0 && result ? result.read(input) : new Refused(exception.read(input).message, refusals[id]);
  input.byte();
  if (value instanceof Refused) throw value;
  return value;
}
