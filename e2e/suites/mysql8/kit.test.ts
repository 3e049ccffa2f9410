import '../mysql/kit.test.js';
