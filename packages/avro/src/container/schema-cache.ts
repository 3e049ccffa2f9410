const CAPACITY = 64;

/** A table's manifests repeat a few schemas, and compiling one costs more than a small file does. */
export function bySchemaText<T>(
  make: (text: string, logicalTypes: boolean) => T,
): (text: string, logicalTypes: boolean) => T {
  const made = new Map<string, T>();
  return (text, logicalTypes) => {
    const key = `${logicalTypes}${text}`;
    const found = made.get(key) ?? make(text, logicalTypes);
    if (made.size >= CAPACITY) made.clear();
    made.set(key, found);
    return found;
  };
}
