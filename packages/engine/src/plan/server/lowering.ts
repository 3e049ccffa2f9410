// The state of turning one write into a `ServerMerge`, and the values that the engine works out for it.
import { types, type Column, type DataType, type LoadedRows, type Term } from '@millrace/core';
import type { Compilation } from '../../query/compile/compilation.js';
import type { Typed } from '../../query/compile/typed.js';
import type { Expression, Query, Slot } from '../../query/tree.js';
import { dependsOnlyOn, isConstant } from '../../query/walk.js';
import { usualCells, type UsualCells } from './usual-cells.js';

/** Its message completes "…, because". */
export class Unsendable extends Error {}

export function decline(reason: string): never {
  throw new Unsendable(reason);
}

export interface Lowered {
  readonly term: Term;
  /** A stored column of its very type. */
  readonly model?: Slot | undefined;
}

/** A column of a loaded source, with its SQL for DuckDB. */
export type LoadedColumn = LoadedRows['columns'][number] & {
  readonly sql: string;
  readonly usual?: UsualCells;
};

export const LOADED_ID = 1;

export class Lowering {
  /** What each slot is on the server. */
  readonly slots = new Map<Slot, Lowered>();
  readonly commonTables = new Map<number, Query>();
  readonly loaded: LoadedColumn[] = [{ sql: 'source_row', type: types.bigint }];
  private relations = LOADED_ID;

  /** `localSlots` are those of a source that is loaded. */
  constructor(
    readonly compilation: Compilation,
    private readonly localSlots: readonly Slot[],
  ) {}

  nextRelation(): number {
    return ++this.relations;
  }

  /** The engine can compute it beforehand, whatever functions it uses. */
  isLocal(expression: Expression): boolean {
    return dependsOnlyOn(expression, this.localSlots);
  }

  /**
   * Sends the value of a local expression, as a constant or as a loaded column. `sql` gives it for DuckDB, and may have
   * converted the `given` value to be `like` a column.
   */
  async send(
    expression: Expression,
    sql: string,
    type: DataType,
    like?: Column,
    given?: Typed,
  ): Promise<Term> {
    if (isConstant(expression)) {
      const isPlain = type.kind === 'integer' && /^\d+$/.test(sql);
      const value = isPlain
        ? Number(sql)
        : (await this.compilation.runtime.query(`SELECT ${sql} AS value`))[0]!.value!;
      return { kind: 'constant', type, value };
    }
    const known = this.loaded.findIndex((each) => each.sql === sql && each.like === like?.name);
    const usual = like && given && usualCells(given, like);
    const index = known >= 0 ? known : this.loaded.push({ sql, type, like: like?.name, usual }) - 1;
    return { kind: 'column', relation: LOADED_ID, name: `c${index}`, type };
  }
}
