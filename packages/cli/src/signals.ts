import { EXIT } from './exit.js';
import type { Log } from './log/log.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** `npx` passes on a Ctrl-C that the terminal has sent here too. */
const SAME_KEYPRESS_MILLISECONDS = 300;

/**
 * The first signal cancels the work, which then rolls back and cleans up. A second one ends the process.
 * Work that had already succeeded keeps its status.
 */
export async function untilSignalled(
  log: Log,
  work: (signal: AbortSignal) => Promise<number>,
): Promise<number> {
  const controller = new AbortController();
  let first: { status: number; time: number } | undefined;
  const stop = (name: (typeof SIGNALS)[number]): void => {
    if (first && performance.now() - first.time > SAME_KEYPRESS_MILLISECONDS) die(name);
    if (first) return;
    first = { status: EXIT[name], time: performance.now() };
    log.info(`Cancelling.${name === 'SIGINT' ? ' Press Ctrl-C again to quit at once.' : ''}`);
    controller.abort();
  };
  for (const name of SIGNALS) process.on(name, stop);
  try {
    const status = await work(controller.signal);
    return first && status !== EXIT.done ? first.status : status;
  } finally {
    for (const name of SIGNALS) process.off(name, stop);
  }
}

/** `process.exit` would wait for a native call that is under way. */
export function die(signal: NodeJS.Signals): void {
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
}
