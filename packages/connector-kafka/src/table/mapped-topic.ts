import { MillraceError, type Column, type Properties } from '@millrace/core';
import type { Catalog } from '../catalog.js';
import type { Topic } from '../client/cluster.js';
import type { RowMapping } from './mapping.js';
import { hiddenColumnsBeside, ROW_KEY, ROW_PARTITION } from './metadata-columns.js';

/** A topic, and how one statement maps its records to rows. */
export interface MappedTopic {
  readonly catalog: Catalog;
  readonly topic: Topic;
  readonly mapping: RowMapping;
  readonly properties: Properties;
}

/** Requests go by a topic's name, so they may have reached a new one of that name. Call it after the last of them. */
export async function checkSameTopic({ catalog, topic }: MappedTopic, signal: AbortSignal): Promise<void> {
  const now = await catalog.cluster.findTopic(topic.name, signal);
  if (!now?.id || !topic.id || now.id === topic.id) return;
  const message = `The topic ${topic.name} was deleted and made again while the statement ran`;
  throw new MillraceError('TABLE_CHANGED', message, { retryable: true });
}

export function columnNamed({ mapping }: MappedTopic, name: string): Column {
  const all = [...mapping.columns, ...hiddenColumnsBeside(mapping.columns), ROW_PARTITION, ROW_KEY];
  return all.find((column) => column.name === name)!;
}
