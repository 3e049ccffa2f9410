// npm run services -- start|stop NAME…
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { command, ROOT, UsageError } from '../launcher/index.js';
import { digest, exclusively } from '../launcher/install/cache.js';
import { CACHE } from '../launcher/paths.js';

const [action, ...names] = process.argv.slice(2);

// Each checkout has its own record, so it stops only its own servers.
const record = `services-${digest(ROOT)}`;
const file = join(CACHE, `${record}.json`);

await command(async (services) => {
  const known = services.definitions.names;
  if (!(action === 'stop' || (action === 'start' && names.length > 0))) {
    throw new UsageError(
      `Usage: npm run services -- start NAME… | stop [NAME…]\nServices: ${known.join(', ')}`,
    );
  }
  await Promise.all(names.map(services.definitions.load));
  await exclusively(record, async () => {
    await services.adopt(existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : []);
    try {
      if (action === 'stop') return await services.stop(names.length > 0 ? names : known);
      for (const [name, value] of Object.entries(await services.start(names)))
        console.log(`${name}=${value}`);
    } finally {
      if (!services.closed) writeFileSync(file, JSON.stringify(services.release()), { mode: 0o600 });
    }
  });
});
