export default { services: ['oracle'], optional: !process.env.MILLRACE_TEST_ORACLE_URL };
