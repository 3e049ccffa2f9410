import { pythonVenv } from '@millrace/e2e';

export default {
  slow: true,
  services: ['postgres', 's3', 'iceberg-rest'],
  install: async () => ({
    MILLRACE_TEST_CATALOG_PYTHON: await pythonVenv(['pyiceberg[pyarrow,sql-postgres]==0.12.0']),
  }),
  prepare: () => ({ AWS_EC2_METADATA_DISABLED: 'true' }),
};
