export { Database, type DatabaseOptions } from './runtime/database.js';
export { badCellOf, duckErrorOf, type BadCell, type DuckError } from './runtime/errors.js';
export type { Scope } from './runtime/scope.js';
export { failure, misfit, type Failure, type Subject } from './sql/failure.js';
export { extractJson, fromJson, fromText } from './sql/from-text.js';
export { literal, quoteString } from './sql/literal.js';
export { bind, field, mapLeaves, packRow, transform } from './sql/nested.js';
export { toText } from './sql/to-text.js';
export { duckType, storageType } from './sql/types.js';
