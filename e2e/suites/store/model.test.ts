// The package's own model test, with many more steps.
process.env.MILLRACE_ROUNDS ??= '40';
await import('../../../packages/table-store/test/model.test.js');

export {};
