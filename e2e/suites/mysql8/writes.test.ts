import '../mysql/writes.test.js';
