export default { services: ['postgres', 'pgbouncer'], build: true };
