import { join } from 'node:path';
import { compileJava, mavenClasspath, pythonVenv } from '../../launcher/index.js';
import postgres from '../../services/postgres.js';

const DEBEZIUM = '3.1.3.Final';

export const installOtherClient = async () => ({
  MILLRACE_TEST_KAFKA_PYTHON: await pythonVenv(['confluent-kafka[avro,schemaregistry]==2.16.1']),
});

export default {
  services: ['kafka', 'schema-registry'],
  build: true,
  async install() {
    // Debezium's test starts a server of its own, which has a logical log.
    await postgres.install();
    const classpath = await mavenClasspath([
      `io.debezium:debezium-embedded:${DEBEZIUM}`,
      `io.debezium:debezium-connector-postgres:${DEBEZIUM}`,
      // Confluent's converter is not on Maven Central. Apicurio's makes the same Avro of Connect's data.
      { artifact: 'io.apicurio:apicurio-registry-utils-converter:2.6.8.Final', exclude: ['*:*'] },
      { artifact: 'org.apache.avro:avro:1.11.4', exclude: ['com.fasterxml.jackson.core:*'] },
      'org.slf4j:slf4j-simple:1.7.36',
    ]);
    return {
      ...(await installOtherClient()),
      MILLRACE_TEST_DEBEZIUM_CLASSPATH: await compileJava(
        [join(import.meta.dirname, 'support/Capture.java')],
        classpath,
      ),
    };
  },
};
