#!/usr/bin/env node
// The root package's command: from what standalone.js copied in an install from Git, and else from the checkout.
import { existsSync } from 'node:fs';

const copy = new URL('../dist/node_modules/@millrace/cli/bin/millrace.js', import.meta.url);
await import(existsSync(copy) ? copy.href : '../packages/cli/bin/millrace.js');
