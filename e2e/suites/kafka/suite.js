import { pythonVenv } from '../../launcher/index.js';

export default {
  services: ['kafka', 'schema-registry'],
  build: true,
  install: async () => ({
    MILLRACE_TEST_KAFKA_PYTHON: await pythonVenv(['confluent-kafka[avro,schemaregistry]==2.16.1']),
  }),
};
