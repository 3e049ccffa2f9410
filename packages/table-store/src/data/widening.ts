import { asDecimal, isExactNumber, isInteger, wholeDigits, type DataType } from '@millrace/core';

/** Whether every value of one type is exactly a value of the other. */
export function isWidening(from: DataType, to: DataType): boolean {
  const digitsOf = (type: DataType): number => (isExactNumber(type) ? wholeDigits(asDecimal(type)) : 0);
  if (isInteger(from)) return (to.kind === 'double' ? 15 : digitsOf(to)) >= digitsOf(from);
  switch (from.kind) {
    case 'real':
      return to.kind === 'real' || to.kind === 'double';
    case 'decimal':
      return to.kind === 'decimal' && to.scale >= from.scale && digitsOf(to) >= digitsOf(from);
    case 'string':
      return to.kind === 'string' && (to.length ?? Infinity) >= (from.length ?? Infinity);
    case 'time':
      return to.kind === 'time' && to.precision >= from.precision;
    case 'timestamp':
    case 'timestamptz':
      // Nanoseconds reach only from 1677 to 2262.
      return (
        to.kind === from.kind && to.precision >= from.precision && to.precision > 6 === from.precision > 6
      );
    case 'array':
      return to.kind === 'array' && isWidening(from.element, to.element);
    case 'map':
      return to.kind === 'map' && isWidening(from.key, to.key) && isWidening(from.value, to.value);
    case 'row':
      return (
        to.kind === 'row' &&
        to.fields.length === from.fields.length &&
        from.fields.every(
          ({ name, type }, index) =>
            name === to.fields[index]!.name && isWidening(type, to.fields[index]!.type),
        )
      );
    default:
      return from.kind === to.kind;
  }
}
