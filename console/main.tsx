import { render } from 'preact';
import { App } from './app.tsx';
import { keepToken } from './data/http.ts';
import { watchActivity } from './state/activity.ts';
import { watchAddress } from './state/address.ts';

keepToken();
watchActivity();
watchAddress();
render(<App />, document.body);
