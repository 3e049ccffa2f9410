/** The tests of the suite `mysql` again, on MySQL itself. */
export default {
  services: ['mysql'],
  optional: true,
  prepare: async (env) => ({ MILLRACE_TEST_MYSQL_URL: env.MILLRACE_TEST_MYSQL8_URL }),
};
