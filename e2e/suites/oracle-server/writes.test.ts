import '../oracle/writes.test.js';
