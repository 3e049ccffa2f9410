export default { services: ['postgres', 'pgbouncer'] };
