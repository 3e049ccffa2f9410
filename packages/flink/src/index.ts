export { submit, type SubmitOptions } from './gateway/submit.js';
export { flink, pipelines, toPipeline, type Pipeline, type PipelineOptions } from './job/pipeline.js';
