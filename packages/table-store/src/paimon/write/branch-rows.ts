import { indexOfColumn, type Branch, type Changes, type Column } from '@millrace/core';
import { queryOf } from '../../data/sql.js';
import type { Field, SchemaLayout } from '../schema/layout.js';
import { checked, defaultOf } from './value-checks.js';

/** One sink's rows, as SQL over the columns of `from`. */
export class BranchRows {
  readonly action: Branch['action'];
  readonly from: string;
  readonly count: number;
  private readonly rowId: readonly Column[];

  constructor(
    private readonly layout: SchemaLayout,
    private readonly branch: Branch,
    rowId: readonly Column[],
    { rows }: Changes,
  ) {
    this.action = branch.action;
    this.from = queryOf(rows);
    this.count = rows.rowCount;
    this.rowId = branch.action === 'insert' ? [] : rowId;
  }

  /** What the row id holds under this name. */
  old(name: string): string | undefined {
    const index = this.rowId.findIndex((column) => column.name === name);
    return index < 0 ? undefined : `c${index}`;
  }

  /** What the statement gives under this name, unchecked. */
  given(name: string): string | undefined {
    const index = indexOfColumn(this.branch.columns, name);
    return index < 0 ? undefined : `c${this.rowId.length + index}`;
  }

  assigns(field: Field): boolean {
    return assigns(this.branch, field);
  }

  /** A field's new value. One that an update leaves alone is `kept`. */
  value(field: Field, kept = this.old(field.name)): string {
    return this.assigns(field)
      ? checked(this.given(field.name) ?? defaultOf(field), field, this.layout)
      : kept!;
  }
}

export function assigns({ action, columns, defaults = [] }: Branch, field: Field): boolean {
  return action === 'insert' || [...columns, ...defaults].some(({ name }) => name === field.name);
}
