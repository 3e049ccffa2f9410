// Runs the statements that its parent sends, on the built packages, so that it can be killed.
import { postgres } from '@millrace/connector-postgres';
import { createEngine } from '@millrace/engine';

const engine = await createEngine({ catalogs: { pg: postgres(JSON.parse(process.env.CATALOG_OPTIONS)) } });

process.on('message', ({ sql, options }) =>
  engine.execute(sql, options).then(
    (result) => process.send({ result }),
    ({ code, message }) => process.send({ error: { code, message } }),
  ),
);
process.on('disconnect', () => engine.close());
process.send({});
