export { allExcept, CAPABILITIES, type Capability } from './capabilities.js';
export type { ConformanceSubject, TestTable } from './subject.js';
export {
  conformanceSuite,
  runConformance,
  testConnector,
  type ConformanceCheck,
  type ConformanceReport,
  type ConformanceSuite,
  type TestFramework,
} from './suite.js';
