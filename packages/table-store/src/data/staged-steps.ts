import type { SqlRuntime } from '@millrace/core';
import { Scratch } from './scratch.js';

/** A stream's changes, each with its `step`. They are worked out once, however many batches they fill. */
export interface StagedSteps {
  readonly table: string;
  /** 0 if there are none. */
  readonly lastStep: number;
  readonly release: () => Promise<void>;
}

/** The files and tables that `query` puts into `inputs` are let go as soon as its rows are stored. */
export async function stageSteps(
  runtime: SqlRuntime,
  query: (inputs: Scratch) => Promise<string>,
): Promise<StagedSteps> {
  const scratch = new Scratch(runtime);
  try {
    const { name } = await Scratch.use(runtime, async (inputs) => scratch.store(await query(inputs)));
    const [last] = await runtime.query(`SELECT coalesce(max(step), 0) AS step FROM ${name}`);
    return { table: name, lastStep: Number(last!.step), release: () => scratch.release() };
  } catch (error) {
    await scratch.release();
    throw error;
  }
}
