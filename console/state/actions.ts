import type { ComponentChild } from 'preact';
import { reload } from './load.ts';
import { Store } from './store.ts';

/** The deployment that actions change. */
export const target = new Store('');

/** Held apart from the page, so that a refresh cannot change what the operator is agreeing to. */
export const dialog = new Store<ComponentChild>(null);

/** How the last action ended. */
export const notice = new Store<{ text: string; href?: string } | Error | undefined>(undefined);

/** Makes a change, and gives what to tell of it. */
export type Action = () => Promise<string | { text: string; href: string }>;

export async function perform(action: Action): Promise<void> {
  notice.value = undefined;
  try {
    const result = await action();
    notice.value = typeof result === 'string' ? { text: result } : result;
  } finally {
    reload();
  }
}
