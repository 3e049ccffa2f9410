import { afterAll, describe, test } from '@jest/globals';
import { postgres } from '@millrace/connector-postgres';
import { allExcept, testConnector } from '@millrace/testkit';
import { MODES } from '../postgres/engine.js';
import { useSchema } from '../postgres/server.js';

for (const [name, { catalog, settings }] of MODES) {
  // The kit sets the retry policy itself where that matters, so once through the pooler is enough.
  if (catalog?.url && settings) continue;
  describe(name, () => {
    const { schema, options, leftovers } = useSchema('kit');
    const batches = catalog?.staging === 'none' || catalog?.copy === false ? { 'batch-size': 10 } : {};
    const lacking = catalog?.staging === 'none' ? (['task-retries'] as const) : [];
    testConnector(
      {
        name: 'postgres',
        connect: () => postgres({ ...options, ...catalog, ...batches }),
        schema,
        settings,
        capabilities: allExcept('upserts', 'partitioning', 'type:map', 'type:row', ...lacking),
        leftovers,
      },
      { describe, test, afterAll },
    );
  });
}
