import type { StatementContext } from '@millrace/core';
import type { Metadata } from './metadata/metadata.js';
import type { Layout } from './schema/layout.js';

/** A table under one schema, for one statement. Files of other schemas are mapped onto that one. */
export interface TableView {
  readonly metadata: Metadata;
  readonly layout: Layout;
  readonly context: StatementContext;
}
