import { Store } from './store.ts';

export interface Address {
  path: string;
  query: string;
}

/** What is shown is all in the fragment, so any view can be bookmarked and the server has one page to serve. */
export const address = new Store<Address>({ path: '', query: '' });

export function watchAddress(): void {
  const read = (): void => {
    const [path = '', ...query] = location.hash.replace(/^#\/?/, '').split('?');
    address.value = { path, query: query.join('?') };
  };
  addEventListener('hashchange', read);
  read();
}

export const link = (...parts: string[]): string => `#/${parts.map(encodeURIComponent).join('/')}`;
export const topicLink = (topic: string, ...rest: string[]): string => link('topics', topic, ...rest);
export const messageLink = (topic: string, id: string): string => topicLink(topic, 'messages', id);
export const groupLink = ({ topic, name }: { topic: string; name: string }, ...rest: string[]): string =>
  topicLink(topic, 'groups', name, ...rest);

export function withQuery(href: string, fields: Record<string, string>): string {
  const given = Object.entries(fields).filter(([, value]) => value !== '');
  return given.length === 0 ? href : `${href}?${new URLSearchParams(given)}`;
}
