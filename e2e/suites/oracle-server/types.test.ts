import '../oracle/types.test.js';
