import { ignoring } from '@millrace/core';
import type { Coordinates } from '../place/position.js';
import type { Source } from '../server/source.js';
import { Dump } from '../wire/dump.js';
import type { EventSource } from '../wire/events.js';

/** The events of prepared transactions are kept in memory up to this size, and are otherwise read again. */
const MOST_HELD_BYTES = 16 * 2 ** 20;

interface Held {
  readonly start: Coordinates;
  events?: Buffer[] | undefined;
  bytes: number;
}

/** XA transactions. Their rows are logged when they are prepared, and count only when and if they are committed. */
export class Prepared {
  private readonly waiting = new Map<string, Held>();
  private current: Held | undefined;
  private bytes = 0;

  constructor(
    private readonly source: Source,
    stored: Readonly<Record<string, Coordinates>> = {},
  ) {
    for (const [xid, start] of Object.entries(stored)) this.waiting.set(xid, { start, bytes: 0 });
  }

  /** The events that now come belong to a transaction that is being prepared. */
  get isHolding(): boolean {
    return this.current !== undefined;
  }

  /** As `Position.prepared`. */
  get places(): Record<string, Coordinates> | undefined {
    if (this.waiting.size === 0) return undefined;
    return Object.fromEntries(Array.from(this.waiting, ([xid, { start }]) => [xid, start]));
  }

  begin({ file, offset }: Coordinates): void {
    this.current = { start: { file, offset }, events: [], bytes: 0 };
  }

  hold(event: Buffer): void {
    const held = this.current!;
    if (this.bytes + event.length > MOST_HELD_BYTES) this.free(held);
    if (!held.events) return;
    held.events.push(Buffer.from(event));
    held.bytes += event.length;
    this.bytes += event.length;
  }

  /** Without an id, it was never prepared. */
  end(xid?: string): void {
    if (xid !== undefined) this.waiting.set(xid, this.current!);
    else if (this.current) this.free(this.current);
    this.current = undefined;
  }

  forget(xid: string): void {
    const held = this.waiting.get(xid);
    if (held) this.free(held);
    this.waiting.delete(xid);
  }

  /** Its events, up to the one that prepares it. Undefined if that was before the job began, or is purged. */
  async replay(xid: string): Promise<EventSource | undefined> {
    const { start, events } = this.waiting.get(xid) ?? {};
    this.forget(xid);
    if (events) {
      events.reverse();
      return { take: () => events.pop(), fill: async () => {}, close: () => {} };
    }
    if (!start) return undefined;
    return Dump.open(this.source.server, this.source.context, () => start).catch(ignoring('POSITION_LOST'));
  }

  private free(held: Held): void {
    this.bytes -= held.bytes;
    [held.events, held.bytes] = [undefined, 0];
  }
}
