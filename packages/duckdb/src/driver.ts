import { createRequire } from 'node:module';
import type * as Driver from '@duckdb/node-api';

const require = createRequire(import.meta.url);

/** Required, since `import` would first scan each of its CommonJS files for names, which nearly doubles its start. */
export const driver = require('@duckdb/node-api') as typeof Driver;

// The driver's decoder takes a string's first U+FEFF for a byte-order mark and drops it. Its version is pinned.
Object.assign(require('@duckdb/node-api/lib/vectors/dataAccessors.js') as object, {
  textDecoder: new TextDecoder('utf-8', { ignoreBOM: true }),
});
