// What one stretch leaves for the next to make up for.
import type { MillraceError } from '@millrace/core';
import type { Attempt } from '../runtime/attempts.js';
import { runSteps } from '../sync/build.js';
import { labelIn, type Ends } from '../sync/ends.js';
import { planSync } from '../sync/plan-sync.js';
import type { Selection } from '../sync/selection.js';
import { Troubles } from '../sync/troubles.js';
import { closeCopies, type Copy } from './copy.js';
import { Gap, type Unfollowable } from './followed.js';
import type { Job } from './job.js';
import { forgetting } from './keeper.js';
import { narrowed } from './outset.js';

/** A batch that fails is mended, and then all is copied again, twice. After that the fault is not the copy's. */
const MOST_STRIKES = 3;

export class Setbacks {
  private behind: readonly Unfollowable[] = [];
  private hasLostPosition = false;
  private strikes = 0;

  constructor(
    private readonly job: Job,
    private readonly copies: Set<Copy>,
  ) {}

  noteBatch(): void {
    if (this.copies.size === 0) this.strikes = 0;
  }

  noteLoss({ message }: MillraceError): void {
    const { execution, keeper } = this.job;
    execution.warn(
      `POSITION_LOST: ${message.replace(/\.$/, '')}. The job ${keeper.job} mends its copy by comparing, and goes on from there.`,
    );
    this.hasLostPosition = true;
  }

  /** It throws what no comparison has helped, or can help. */
  note(failures: readonly Unfollowable[]): void {
    const { execution, ends, announce, log } = this.job;
    if (log.replay) {
      // There is nothing to compare with. The next stretch takes up a new definition, and anything else stops the job.
      const failure = failures.find((each) => !(each instanceof Gap));
      if (failure) throw failure.fault ?? failure;
      return;
    }
    const fault = failures.find(({ fault }) => fault)?.fault;
    if (fault && ++this.strikes > MOST_STRIKES) throw fault;
    for (const failure of failures) {
      const labels = failure.tables.map((name) => labelIn(ends.target, name)).join(', ');
      const need = isExtension(failure)
        ? "takes up its source's definition"
        : 'must be compared with the source';
      const message = `${labels} ${need}, because ${failure.reason}`;
      if (failure.fault) execution.warn(message);
      else announce(message);
    }
    this.behind = failures;
  }

  /** Puts them into the record, from which the roster is drawn up. */
  async store(attempt: Attempt, ends: Ends, selection: Selection): Promise<void> {
    const { keeper } = this.job;
    if (this.hasLostPosition)
      await keeper.store(ends.target, () => ({ position: undefined, tables: new Map(), copying: [] }));
    else if (this.behind.length > 0) await this.storeBehind(attempt, ends, selection);
    this.hasLostPosition = false;
    this.behind = [];
  }

  private async storeBehind(attempt: Attempt, ends: Ends, selection: Selection): Promise<void> {
    const { keeper, positions, options } = this.job;
    const extensions = this.behind
      .filter(isExtension)
      .filter(({ tables: [name] }) => keeper.record.tables.get(name!)?.mark);
    const marks = new Map(extensions.map(({ tables: [name], gap }) => [name!, gap.mark]));
    if (marks.size > 0) {
      const { build } = await planSync(
        attempt,
        ends,
        narrowed(selection, [...marks.keys()]),
        options,
        new Troubles(),
      );
      await runSteps(build.before, ends.target.context);
    }

    const names = this.behind.flatMap((failure) =>
      extensions.some((each) => each === failure) ? [] : failure.tables,
    );
    const affected = [...this.copies].filter((copy) => copy.names.some((name) => names.includes(name)));
    // A copy that is complete but cannot take its backlog is mended, since a second one would fare no better.
    const mended = affected.filter((copy) => copy.isDone && !positions).flatMap(({ tables }) => tables);
    await closeCopies(this.copies, (copy) => affected.includes(copy));
    await keeper.store(ends.target, (record) => {
      if (this.strikes > 1 && !positions) return forgetting([...record.tables.keys()])(record);
      const tables = new Map(record.tables);
      for (const [name, entry] of tables)
        tables.set(name, {
          ...entry,
          mark: marks.get(name) ?? entry.mark,
          ...(names.includes(name) && { isStale: true }),
        });
      for (const { name, recipe } of mended) tables.set(name, { mark: '', recipe, isStale: true });
      return { tables };
    });
  }
}

/** The table has gained something, such as an index or an empty partition, and none of its rows has changed. */
function isExtension(failure: Unfollowable): failure is Gap {
  return failure instanceof Gap && failure.gap.keepsRows === true;
}
