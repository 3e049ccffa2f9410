import { afterAll, describe, test } from '@jest/globals';
import { tableStore } from '@millrace/table-store';
import { allExcept, testConnector } from '@millrace/testkit';
import { ENDPOINT, objectsUnder, unreliable, useBucket, useProxy } from '../../support/s3.js';

const proxy = Object.assign(await useProxy(), { fault: unreliable() });
const CAPABILITIES = {
  paimon: allExcept('unique-keys', 'task-retries', 'type:time', 'type:uuid', 'type:json'),
  iceberg: allExcept('unique-keys', 'defaults', 'task-retries', 'type:json'),
};

for (const [route, endpoint] of [
  ['through an unreliable proxy', proxy.url],
  ['directly', ENDPOINT],
]) {
  for (const [format, capabilities] of Object.entries(CAPABILITIES)) {
    const { warehouse, options, files } = useBucket();
    testConnector(
      {
        name: `${format} on S3, ${route}`,
        connect: () => tableStore({ ...options, 's3.endpoint': endpoint }),
        schema: 'kit',
        tableProperties: { 'table-format': format },
        capabilities,
        leftovers: async () =>
          (await objectsUnder(files, warehouse)).filter((path) => /\/running\/|\/probe-/.test(path)),
      },
      { describe, test, afterAll },
    );
  }
}
