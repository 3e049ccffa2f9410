import type { FileSystem } from '../io/file-system.js';

/** The file system, with each commit made under a lock. That stands in for a conditional put, as it does in Java. */
export function withLockedCommits(
  fileSystem: FileSystem,
  lock: (commit: () => Promise<boolean>) => Promise<boolean>,
): FileSystem {
  const createIfAbsent: FileSystem['createIfAbsent'] = (path, bytes) =>
    lock(() => fileSystem.createIfAbsent(path, bytes));
  return new Proxy(fileSystem, {
    get(target, key) {
      const member: unknown = key === 'createIfAbsent' ? createIfAbsent : Reflect.get(target, key);
      return typeof member === 'function' ? (member.bind(target) as unknown) : member;
    },
  });
}
