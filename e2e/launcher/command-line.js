import { constants } from 'node:os';
import { interruptCommands } from './commands.js';
import { UsageError } from './discover.js';
import { Services } from './services.js';

/**
 * Runs a command's `main(services, another)`, where `another()` gives a further set of servers.
 * What is still running when it ends, fails or is interrupted is stopped.
 */
export async function command(main) {
  const sets = [];
  const another = () => sets[sets.push(new Services({ log: (message) => console.error(message) })) - 1];
  const close = () => Promise.all(sets.map((services) => services.close()));
  // No test may go looking for a cloud's credentials.
  process.env.AWS_EC2_METADATA_DISABLED = 'true';
  let interrupted = false;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, async () => {
      if (interrupted) return;
      interrupted = true;
      interruptCommands();
      await close().catch((error) => console.error(error.message));
      process.exit(128 + constants.signals[signal]);
    });
  }
  try {
    await main(another(), another);
  } catch (error) {
    if (!interrupted) console.error(error instanceof UsageError ? error.message : error);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  } finally {
    await close();
  }
}
