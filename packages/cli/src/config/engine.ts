import { createEngine, type Engine } from '@millrace/engine';
import type { Arguments } from '../arguments.js';
import { loadConfig } from './config.js';
import { connectorResolver } from './connectors.js';

/** The engine that `--config` and `--set` describe. No connector is loaded until a statement needs it. */
export async function openEngine(args: Arguments): Promise<Engine> {
  const overrides = args.pairs('set');
  const { catalogs, settings, directory } = await loadConfig(args.one('config'));
  return createEngine({
    catalogs: Object.fromEntries(Array.from(catalogs, ([name, read]) => [name, read()])),
    connectors: connectorResolver(directory),
    settings: { ...settings, ...overrides },
  });
}
