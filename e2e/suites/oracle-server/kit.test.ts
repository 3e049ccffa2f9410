import '../oracle/kit.test.js';
