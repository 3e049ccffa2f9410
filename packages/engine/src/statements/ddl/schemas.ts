import { MillraceError, type SchemaChange } from '@millrace/core';
import type { WriteResult } from '../../api.js';
import { locateSchema } from '../../catalog/lookup.js';
import { propertiesOf } from '../../plan/constants.js';
import { ddlOf } from '../../plan/target.js';
import type { Execution } from '../../runtime/execution.js';
import type { SchemaStatement } from '../../sql/statements.js';
import type { Applied } from '../../write/apply.js';
import { runChange, type Step } from '../change.js';
import { applyChange, unlessRivalCreated } from './apply-change.js';

export async function changeSchema(
  execution: Execution,
  statement: SchemaStatement,
  step: Step,
): Promise<WriteResult> {
  const { result } = await runChange(execution, step, {
    async locate(attempt) {
      const found = await locateSchema(attempt, statement.name.parts);
      return { ...found, name: { schema: found.schema } };
    },
    async apply(attempt, target, receipt) {
      const { schema, label, missing } = target;
      const apply = (change: SchemaChange): Promise<Applied> => applyChange(attempt, target, change, receipt);
      ddlOf(target);
      if (statement.kind === 'drop-schema') {
        if (!missing && target.connector.jobs)
          await (await import('../jobs/before-drop.js')).checkJobsOfSchema(attempt, target, schema);
        if (!missing) return apply({ kind: 'drop-schema', schema, cascade: statement.cascade });
        if (!statement.ifExists) throw missing;
      } else if (missing) {
        const properties = propertiesOf(attempt, statement.properties);
        return apply({ kind: 'create-schema', schema, properties }).catch(
          unlessRivalCreated(statement.ifNotExists),
        );
      } else if (!statement.ifNotExists) {
        throw new MillraceError('ALREADY_EXISTS', `The schema ${label} already exists`, {
          position: statement.name.parts.at(-1)!.position,
        });
      }
      return apply({ kind: 'nothing', schema });
    },
  });
  return result;
}
