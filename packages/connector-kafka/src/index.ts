import type { ConnectorFactory, Options } from '@millrace/core';
import { readCatalogOptions } from './config/catalog-options.js';
import { KafkaConnector } from './connector.js';
import { declareTable } from './declare.js';

/** A catalog whose tables are the topics of one Kafka cluster. */
export const kafka: ConnectorFactory = Object.assign(
  (options: Options) => new KafkaConnector(readCatalogOptions(options)),
  { declareTable },
);

export default kafka;
