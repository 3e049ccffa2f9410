import base from '../jest.config.js';

export default {
  ...base,
  rootDir: '..',
  testMatch: ['<rootDir>/e2e/suites/**/*.test.ts'],
  moduleNameMapper: {
    '^@millrace/testkit$': '<rootDir>/e2e/support/sampled-testkit.ts',
    ...base.moduleNameMapper,
  },
  testTimeout: 300_000,
};
