export type Cleanup = () => Promise<void> | void;

/** Work to undo, last first. A failure is ignored, since it must not hide how the statement ended. */
export class Cleanups {
  private readonly pending: Cleanup[] = [];

  add(cleanup: Cleanup): void {
    this.pending.push(cleanup);
  }

  async run(): Promise<void> {
    for (let cleanup; (cleanup = this.pending.pop());) {
      await Promise.resolve()
        .then(cleanup)
        .catch(() => undefined);
    }
  }
}

/** The work must end with the transaction's commit. A failed rollback must not hide why the work failed. */
export async function orRollBack<Result>(
  transaction: { rollback(): Promise<void> },
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    await transaction.rollback().catch(() => undefined);
    throw error;
  }
}
