import { MillraceError, types, valueToText, type DataType } from '@millrace/core';
import { timestampParts } from '@millrace/jdbc-base';
import { REP, type Cell, type Value } from './messages.js';

/** A FLOAT travels as the bits of its value. */
const bits = new DataView(new ArrayBuffer(4));

export function textOf({ isArray, elements, scalar }: Value): string | null {
  if (isArray) return valueToText(elements.map(scalarText), types.array(types.string));
  return scalar && scalarText(scalar);
}

function scalarText(cell: Cell): string | null {
  if (cell.isNull) return null;
  switch (cell.rep) {
    case REP.null:
      return null;
    case REP.boolean:
      return String(cell.boolean);
    case REP.byte:
    case REP.short:
    case REP.integer:
    case REP.long:
      return cell.integer!.toString();
    case REP.float:
      bits.setInt32(0, Number(cell.integer!.toString()));
      return valueToText(bits.getFloat32(0), types.real);
    case REP.double:
      return valueToText(cell.real!, types.double);
    case REP.decimal:
      return withoutExponent(cell.text!);
    case REP.character:
    case REP.string:
      return cell.text!;
    case REP.bytes:
      return valueToText(Uint8Array.from(cell.binary!), types.binary);
    default:
      throw new MillraceError('NOT_SUPPORTED', `Phoenix sent a value of the unknown kind ${cell.rep}`);
  }
}

/** Java prints 100 as `1E+2` once its zeros are stripped, as Phoenix's are. */
function withoutExponent(text: string): string {
  const [, sign, whole = '', fraction = '', exponent] = /^(-?)(\d+)\.?(\d*)E([+-]?\d+)$/i.exec(text) ?? [];
  if (exponent === undefined) return text;
  const [digits, point] = [whole + fraction, whole.length + Number(exponent)];
  if (point <= 0) return `${sign}0.${'0'.repeat(-point)}${digits}`;
  if (point >= digits.length) return sign + digits.padEnd(point, '0');
  return `${sign}${digits.slice(0, point)}.${digits.slice(point)}`;
}

export function cellOf(text: string | null, type: DataType): Cell {
  if (text === null) return { rep: REP.null, isNull: true };
  switch (type.kind) {
    case 'timestamp':
      return { rep: REP.string, text: timestampText(text) };
    case 'boolean':
      return { rep: REP.boolean, boolean: text.startsWith('t') };
    case 'tinyint':
    case 'smallint':
    case 'integer':
    case 'bigint':
      return { rep: REP.long, integer: text };
    case 'real':
      bits.setFloat32(0, Number(text));
      return { rep: REP.float, integer: String(bits.getInt32(0)) };
    case 'double':
      return { rep: REP.double, real: Number(text) };
    case 'decimal':
    case 'numeric':
      return { rep: REP.decimal, text };
    case 'binary':
      return { rep: REP.bytes, binary: Buffer.from(text.slice(2), 'hex') };
    default:
      return { rep: REP.string, text };
  }
}

/** Avatica's own timestamps drop what is finer than a millisecond, and Phoenix parses a string in GMT. */
export function timestampText(text: string): string {
  const parts = timestampParts(text);
  return parts ? `${parts.date} ${parts.time}.${parts.fraction.padEnd(3, '0')}` : text;
}
