import { expect, test } from '@jest/globals';
import { Settings, type Connector, type TableName } from '@millrace/core';

/** Checks through the SPI that a SQL connector stores a job's position and state, and swaps them only in order. */
export function testPositions(connect: () => Connector, newTable: () => Promise<TableName>) {
  test('a stream position is compared and swapped, whatever its size', async () => {
    const connector = connect();
    const context = {
      catalog: 'c',
      settings: new Settings(new Map()),
      signal: new AbortController().signal,
    } as any;
    try {
      const { writer, columns } = (await connector.getTable(await newTable(), context))!;
      const plan = await writer!.plan(
        { statement: 'insert', branches: [{ action: 'insert', columns }] },
        context,
      );
      const commit = async (checkpoint: any) =>
        (await plan.begin({ number: 1, contended: false })).commit({ accepted: [], checkpoint });
      const at = (sequence: number) => ({
        job: "Jöb's",
        sequence,
        source: 'orders',
        position: JSON.stringify(Array.from({ length: 20_000 }, (_, partition) => partition * sequence)),
        state: new Uint8Array(100_000).fill(sequence),
      });

      expect(await writer!.checkpoints!.claim("Jöb's", context)).toBeUndefined();
      await commit(at(1));
      await commit(at(2));
      for (const stale of [1, 2, 4])
        await expect(commit(at(stale))).rejects.toMatchObject({ code: 'POSITION_CONFLICT' });
      const claimed = (await writer!.checkpoints!.claim("Jöb's", context))!;
      expect({ ...claimed, state: [...claimed.state!] }).toEqual({ ...at(2), state: [...at(2).state] });
      expect(await writer!.checkpoints!.claim("jöb's", context)).toBeUndefined();
    } finally {
      await connector.close!();
    }
  });
}
