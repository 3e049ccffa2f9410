import { STANDARD } from '../harness/tables.js';
import { group, type Check } from './check.js';

const numbers = (from: number, to: number): string =>
  `(SELECT CAST(i AS INTEGER) AS id, 'row ' || i AS name, CAST(i % 1000 AS INTEGER) AS n FROM range(${from}, ${to}) r(i))`;

export const SIZE_CHECKS: readonly Check[] = group('sizes', [
  {
    // These straddle the batches of a connector that is tested with a batch size of 10.
    name: 'writes of 8, 10, 11, 50 and 52 rows',
    needs: ['insert', 'update', 'delete'],
    async run(trial) {
      const table = await trial.rig.makeTable(STANDARD, []);
      for (const count of [8, 10, 11, 50, 52]) {
        await trial.expectWrite(`INSERT INTO ${table} SELECT * FROM ${numbers(0, count)}`, {
          inserted: count,
        });
        await trial.expectWrite(`UPDATE ${table} SET n = n + 1`, { updated: count });
        await trial.expectRows(`SELECT count(*), sum(n) FROM ${table}`, [
          `${count}, ${(count * (count + 1)) / 2}`,
        ]);
        await trial.expectWrite(`DELETE FROM ${table} WHERE n = id + 1`, { deleted: count });
      }
      await trial.expectTable(table, []);
    },
  },
  {
    name: 'a large MERGE updates a third of the rows and deletes a third',
    needs: ['insert', 'merge'],
    async run(trial) {
      const third = Math.ceil((trial.rig.subject.largeRows ?? 6000) / 3);
      const table = await trial.rig.makeTable(STANDARD, [], true);
      await trial.expectWrite(`INSERT INTO ${table} SELECT * FROM ${numbers(0, 3 * third)}`, {
        inserted: 3 * third,
      });
      await trial.expectWrite(
        `MERGE INTO ${table} t USING ${numbers(0, 3 * third)} s ON t.id = s.id
         WHEN MATCHED AND s.id % 3 = 0 THEN UPDATE SET n = t.n + s.n + 1
         WHEN MATCHED AND s.id % 3 = 1 THEN DELETE`,
        { updated: third, deleted: third },
      );
      let [updatedSum, keptSum] = [0, 0];
      for (let id = 0; id < 3 * third; id += 3) {
        updatedSum += 2 * (id % 1000) + 1;
        keptSum += (id + 2) % 1000;
      }
      await trial.expectRows(
        `SELECT id % 3, count(*), sum(n) FROM ${table} WHERE name = 'row ' || id GROUP BY 1`,
        [`0, ${third}, ${updatedSum}`, `2, ${third}, ${keptSum}`],
      );
    },
  },
]);
