export type * from './catalog/metastore.js';
export type * from './catalog/table-format.js';
export * from './io/file-system.js';
export { LocalFileSystem } from './io/local-file-system.js';
