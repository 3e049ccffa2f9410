export const MAGIC: Buffer = Buffer.from('Obj\x01', 'latin1');
export const SYNC_SIZE = 16;
export const SCHEMA_KEY = 'avro.schema';
export const CODEC_KEY = 'avro.codec';
