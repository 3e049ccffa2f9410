import type { DataType } from '@millrace/core';

/** A schema as the Avro specification writes it. */
export type SchemaJson = string | readonly SchemaJson[] | SchemaObject;
export type SchemaObject = Readonly<Record<string, unknown>>;

/** `digits` is the stored unit: 3 for milliseconds, 6 for microseconds, 9 for nanoseconds. */
export type LogicalType =
  | { readonly name: 'decimal'; readonly precision: number; readonly scale: number }
  | { readonly name: 'big-decimal' | 'uuid' | 'date' | 'duration' }
  | { readonly name: 'time'; readonly digits: number }
  | { readonly name: 'timestamp'; readonly digits: number; readonly utc: boolean };

interface Annotated {
  /** Every attribute as it was written, such as `element-id`. */
  readonly attributes: SchemaObject;
  readonly logical?: LogicalType;
  /** A type that Avro has no name for, such as TINYINT, kept in the attribute `millrace.type`. */
  readonly declared?: DataType;
}

interface Named extends Annotated {
  /** The full name. */
  readonly name: string;
  readonly aliases: readonly string[];
}

export type PrimitiveKind = 'null' | 'boolean' | 'int' | 'long' | 'float' | 'double' | 'bytes' | 'string';

export interface PrimitiveSchema extends Annotated {
  readonly kind: PrimitiveKind;
}

export interface FixedSchema extends Named {
  readonly kind: 'fixed';
  readonly size: number;
}

export interface EnumSchema extends Named {
  readonly kind: 'enum';
  readonly symbols: readonly string[];
}

export interface RecordSchema extends Named {
  readonly kind: 'record';
  readonly fields: readonly Field[];
}

export interface Field {
  readonly name: string;
  readonly aliases: readonly string[];
  readonly schema: AvroSchema;
  /** Every attribute as it was written, such as `default`, `doc` and `field-id`. */
  readonly attributes: SchemaObject;
}

export interface ArraySchema extends Annotated {
  readonly kind: 'array';
  readonly items: AvroSchema;
}

/** A map whose keys are not strings is stored as an array of pairs, which has the same bytes. */
export interface MapSchema extends Annotated {
  readonly kind: 'map';
  readonly keys: AvroSchema;
  readonly values: AvroSchema;
}

export interface UnionSchema {
  readonly kind: 'union';
  readonly branches: readonly AvroSchema[];
}

/** A use of a record inside its own definition. Without these nodes a schema has no cycle. */
export interface RecursiveSchema {
  readonly kind: 'recursive';
  readonly target: RecordSchema;
}

export type ScalarSchema = PrimitiveSchema | FixedSchema | EnumSchema;

export type AvroSchema =
  ScalarSchema | RecordSchema | ArraySchema | MapSchema | UnionSchema | RecursiveSchema;

export function isNullable(schema: AvroSchema): boolean {
  return schema.kind === 'null' || (schema.kind === 'union' && schema.branches.some(isNullable));
}

/** The branches that hold a value. */
export function valueBranches(union: UnionSchema): AvroSchema[] {
  return union.branches.filter((branch) => branch.kind !== 'null');
}

/** `T` for a union of null and `T`, and any other schema as it is. */
export function withoutNull(schema: AvroSchema): AvroSchema {
  const branches = schema.kind === 'union' ? valueBranches(schema) : [];
  return branches.length === 1 ? branches[0]! : schema;
}

export function shortName(fullName: string): string {
  return fullName.slice(fullName.lastIndexOf('.') + 1);
}

export function schemaName(schema: AvroSchema): string {
  if (schema.kind === 'recursive') return schema.target.name;
  return 'name' in schema ? schema.name : schema.kind;
}

/** The field for each of `valueBranches` in a union's row: its short name, unless another has that too. */
export function branchNames(union: UnionSchema): string[] {
  const names = valueBranches(union).map(schemaName);
  const uses = new Map<string, number>();
  const folded = (name: string): string => shortName(name).toLowerCase();
  for (const name of names) uses.set(folded(name), (uses.get(folded(name)) ?? 0) + 1);
  return names.map((name) => (uses.get(folded(name)) === 1 ? shortName(name) : name));
}
