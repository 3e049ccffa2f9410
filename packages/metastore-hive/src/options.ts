import { userInfo } from 'node:os';
import { MillraceError, OptionReader, parsers, type Options } from '@millrace/core';
import type { Address } from './connection.js';

/** Durations are in milliseconds. */
export interface HiveOptions {
  readonly addresses: readonly Address[];
  readonly user: string;
  readonly timeout: number;
  readonly lockTimeout: number;
  readonly heartbeat: number;
}

export function readOptions(options: Options): HiveOptions {
  const reader = new OptionReader(options, 'the Hive metastore');
  const duration = (key: string, fallback: number): number => {
    const value = reader.optional(key, parsers.duration) ?? fallback;
    if (value > 0 && value < 2 ** 31) return value;
    throw new MillraceError('INVALID_CONFIG', `The option '${key}' must be between 1 ms and 24 days`);
  };
  const read = {
    addresses: reader.required('uri', parsers.string).split(',').map(parseAddress),
    user: reader.optional('metastore.user', parsers.string) ?? systemUser(),
    timeout: duration('metastore.timeout', 30_000),
    // Longer than the five minutes after which a metastore frees a dead writer's lock.
    lockTimeout: duration('metastore.lock-timeout', 480_000),
    heartbeat: duration('metastore.heartbeat-interval', 30_000),
  };
  reader.rejectUnknown();
  return read;
}

function parseAddress(uri: string): Address {
  const [, name, ipv6, port = '9083'] =
    /^thrift:\/\/(?:([\w.-]+)|\[([\da-f:.]+)])(?::(\d+))?\/?$/i.exec(uri.trim()) ?? [];
  const host = name ?? ipv6;
  if (host && Number(port) > 0 && Number(port) < 2 ** 16) return { host, port: Number(port) };
  throw new MillraceError(
    'INVALID_CONFIG',
    "The Hive metastore's 'uri' must be thrift://host:port, or several with commas between them",
  );
}

function systemUser(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return 'millrace';
  }
}
