/** A stand-in for `target` with some members replaced. A member that the target lacks stays absent. */
export function override<T extends object>(target: T, replacements: Partial<T>): T {
  const standIn = {};
  // Each prototype but the last, which is Object's.
  for (let owner: object = target; ;) {
    for (const key of Object.getOwnPropertyNames(owner)) {
      if (key === 'constructor' || Object.hasOwn(standIn, key)) continue;
      const get = (): unknown => {
        const member: unknown = Reflect.get(target, key);
        if (member === undefined) return undefined;
        return replacements[key as keyof T] ?? (typeof member === 'function' ? member.bind(target) : member);
      };
      Object.defineProperty(standIn, key, { get, enumerable: true });
    }
    const parent = Reflect.getPrototypeOf(owner);
    if (parent === null || Reflect.getPrototypeOf(parent) === null) return standIn as T;
    owner = parent;
  }
}
