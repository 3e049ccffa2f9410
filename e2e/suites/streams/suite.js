export default { services: ['kafka', 'schema-registry', 'postgres'], build: true };
