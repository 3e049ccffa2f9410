export default { services: ['flink', 'postgres', 'kafka', 'schema-registry'] };
