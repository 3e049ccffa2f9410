import '../mysql/types.test.js';
