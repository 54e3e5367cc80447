import { render } from 'preact';
import { App } from './app.tsx';
import { watchActivity } from './state/activity.ts';
import { watchAddress } from './state/address.ts';

watchActivity();
watchAddress();
render(<App />, document.body);
