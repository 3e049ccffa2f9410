import { MillraceError, type Value } from '@millrace/core';
import { MAX_DEPTH } from '../limits.js';
import {
  branchNames,
  isNullable,
  schemaName,
  shortName,
  valueBranches,
  type AvroSchema,
  type Field,
  type RecordSchema,
  type ScalarSchema,
  type UnionSchema,
} from '../schema/model.js';
import { encodedDefault } from './defaults.js';
import { asBuffer, Input } from './input.js';
import { toJsonText, tooDeep } from './json-form.js';
import { scalarReader, type Read } from './scalar-readers.js';
import { isEmpty, noSuchBranch, skip } from './skip.js';

/** Decodes the one value that fills `bytes` from `offset` on. */
export type Decoder = (bytes: Uint8Array, offset?: number) => Value;

/**
 * Gives values of `dataTypeOf(reader)`. Schemas that can never resolve are an `INVALID_VALUE` here. A union
 * branch or enum symbol that the reader lacks is one only when a record has it.
 */
export function createDecoder(writer: AvroSchema, reader: AvroSchema = writer): Decoder {
  const read = compileReader(writer, reader);
  return (bytes, offset = 0) => {
    const input = new Input(asBuffer(bytes), offset);
    const value = read(input);
    input.expectEnd();
    return value;
  };
}

export function compileReader(writer: AvroSchema, reader: AvroSchema): Read {
  const read = new Resolver(new Resolver()).resolve(writer, reader, '');
  return (input) => {
    try {
      return read(input);
    } catch (error) {
      // A deep schema within a deep recursion can use up the stack before it meets either limit.
      throw isStackOverflow(error) ? tooDeep() : error;
    }
  };
}

export function isStackOverflow(error: unknown): boolean {
  return error instanceof RangeError && error.message.includes('call stack');
}

class Resolver {
  private readonly records = new Map<RecordSchema, Map<RecordSchema, Read>>();

  /** `inJson` resolves what lies below a recursive use, where further uses are rows and no longer JSON. */
  constructor(private readonly inJson?: Resolver) {}

  resolve(writer: AvroSchema, reader: AvroSchema, path: string): Read {
    if (writer.kind === 'union') return this.fromUnion(writer, reader, path);
    if (reader.kind === 'union') return this.intoUnion(writer, reader, path);
    if (reader.kind === 'recursive') {
      const read = (this.inJson ?? this).resolve(writer, reader.target, path);
      return this.inJson ? (input) => toJsonText(read(input)) : read;
    }
    if (writer.kind === 'recursive') return depthChecked(this.resolve(writer.target, reader, path));
    if (writer.kind === 'record' && reader.kind === 'record') return this.sharedRecord(writer, reader, path);
    if (writer.kind === 'array' && reader.kind === 'array') {
      return arrayReader(this.resolve(writer.items, reader.items, path), isEmpty(writer.items));
    }
    if (writer.kind === 'map' && reader.kind === 'map') {
      const key = this.resolve(writer.keys, reader.keys, path);
      const value = this.resolve(writer.values, reader.values, path);
      return mapReader(key, value, isEmpty(writer.keys) && isEmpty(writer.values));
    }
    const read = isScalar(writer) && isScalar(reader) ? scalarReader(writer, reader) : undefined;
    if (read) return read;
    throw unresolvable(writer, reader, path);
  }

  private fromUnion(writer: UnionSchema, reader: AvroSchema, path: string): Read {
    const faults: MillraceError[] = [];
    const branches = writer.branches.map((branch): Read => {
      try {
        return this.resolve(branch, reader, path);
      } catch (error) {
        if (!(error instanceof MillraceError)) throw error;
        faults.push(error);
        return () => {
          throw error;
        };
      }
    });
    if (faults.length === branches.length) throw faults.at(-1)!;
    const nullIndex = isNullable(reader) ? writer.branches.findIndex(({ kind }) => kind === 'null') : -1;
    return (input) => {
      const index = input.int();
      const read = branches[index];
      if (!read) throw noSuchBranch(index, writer);
      return index === nullIndex ? null : read(input);
    };
  }

  private intoUnion(writer: AvroSchema, reader: UnionSchema, path: string): Read {
    if (writer.kind === 'null' && isNullable(reader)) return () => null;
    const branches = valueBranches(reader);
    const chosen = branches.length === 1 ? branches[0] : bestBranch(writer, branches);
    if (!chosen) throw unresolvable(writer, reader, path);
    const read = this.resolve(writer, chosen, path);
    if (branches.length === 1) return read;
    const members = branchNames(reader).map((name, index) => ({
      name,
      step: branches[index] === chosen ? 0 : undefined,
    }));
    return rowReader([read], members);
  }

  /** One reader for each pair of records, which is also what ends the resolving of recursive types. */
  private sharedRecord(writer: RecordSchema, reader: RecordSchema, path: string): Read {
    const known = this.records.get(writer) ?? new Map<RecordSchema, Read>();
    this.records.set(writer, known);
    let read = known.get(reader);
    if (read) return read;
    known.set(reader, (input) => read!(input));
    try {
      read = this.record(writer, reader, path);
    } catch (error) {
      read = () => {
        throw error;
      };
      known.delete(reader);
      throw error;
    }
    known.set(reader, read);
    return read;
  }

  private record(writer: RecordSchema, reader: RecordSchema, path: string): Read {
    const steps = writer.fields.map(
      ({ schema }): Read<unknown> =>
        (input) =>
          skip(input, schema),
    );
    const positions = new Map(writer.fields.map(({ name }, index) => [name, index]));
    const ownNames = new Set(reader.fields.map(({ name }) => name));
    const members = reader.fields.map((field) => {
      const fieldPath = path ? `${path}.${field.name}` : field.name;
      const names = [field.name, ...field.aliases.filter((alias) => !ownNames.has(alias))];
      const name = names.find((candidate) => positions.has(candidate));
      if (name === undefined)
        return { name: field.name, step: steps.push(this.absent(field, fieldPath)) - 1 };
      const step = positions.get(name)!;
      positions.delete(name);
      steps[step] = this.resolve(writer.fields[step]!.schema, field.schema, fieldPath);
      return { name: field.name, step };
    });
    return rowReader(steps, members);
  }

  private absent(field: Field, path: string): Read {
    const bytes = encodedDefault(field);
    if (!bytes) {
      if (isNullable(field.schema)) return () => null;
      throw new MillraceError(
        'INVALID_VALUE',
        `The writer's Avro schema has no field ${path}, and the reader's gives it no valid default`,
      );
    }
    const read = this.resolve(field.schema, field.schema, path);
    return () => read(new Input(bytes));
  }
}

function isScalar(schema: AvroSchema): schema is ScalarSchema {
  return !['record', 'array', 'map', 'union', 'recursive'].includes(schema.kind);
}

/** The branch of the same name, else of the same short name or alias, else the first promotion. */
function bestBranch(writer: AvroSchema, branches: readonly AvroSchema[]): AvroSchema | undefined {
  const name = schemaName(writer);
  const namesOf = (branch: AvroSchema): string[] =>
    [schemaName(branch), ...('aliases' in branch ? branch.aliases : [])].map(shortName);
  return (
    branches.find((branch) => schemaName(branch) === name) ??
    branches.find((branch) => namesOf(branch).includes(shortName(name))) ??
    branches.find(
      (branch) => isScalar(writer) && isScalar(branch) && !('name' in branch) && scalarReader(writer, branch),
    )
  );
}

function unresolvable(writer: AvroSchema, reader: AvroSchema, path: string): MillraceError {
  const describe = (schema: AvroSchema): string => {
    if (schema.kind === 'union') return schema.branches.map(describe).join(' or ');
    return ('logical' in schema && schema.logical?.name) || schemaName(schema);
  };
  return new MillraceError(
    'INVALID_VALUE',
    `${path ? `The Avro field ${path}` : 'The Avro value'} was written as ${describe(writer)}, and cannot be read as ${describe(reader)}`,
  );
}

function depthChecked(read: Read): Read {
  return (input) => {
    if (++input.depth > MAX_DEPTH) throw tooDeep();
    const value = read(input);
    input.depth--;
    return value;
  };
}

function arrayReader(item: Read, itemsAreEmpty: boolean): Read {
  return (input) => {
    const items: Value[] = [];
    for (let count; (count = input.blockCount(itemsAreEmpty)) > 0;) {
      while (count-- > 0) items.push(item(input));
    }
    return items;
  };
}

function mapReader(key: Read, value: Read, pairsAreEmpty: boolean): Read {
  return (input) => {
    const map = new Map<Value, Value>();
    for (let count; (count = input.blockCount(pairsAreEmpty)) > 0;) {
      while (count-- > 0) map.set(key(input), value(input));
    }
    return map;
  };
}

/**
 * Runs the steps in order, and builds a row of their results. Generated code gives each step a call site and
 * each row a shape of its own, which a loop cannot. Names enter it only as JSON strings.
 */
function rowReader(
  steps: readonly Read<unknown>[],
  members: readonly { name: string; step?: number }[],
): Read {
  const key = (name: string): string => (name === '__proto__' ? `["${name}"]` : JSON.stringify(name));
  const source = `
    const [${steps.map((_, index) => `read${index}`).join()}] = steps;
    return (input) => {
      ${steps.map((_, index) => `const value${index} = read${index}(input);`).join('\n')}
      return { ${members.map(({ name, step }) => `${key(name)}: ${step === undefined ? null : `value${step}`}`).join()} };
    };`;
  // eslint-disable-next-line @typescript-eslint/no-implied-eval
  return (new Function('steps', source) as (steps: unknown) => Read)(steps);
}
