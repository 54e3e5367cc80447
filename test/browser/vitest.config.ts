import { defineConfig } from 'vitest/config';
import { settings } from '../../vitest.config.ts';

/** These need Chromium on the PATH, which `npm test` does not. */
export default defineConfig({
  test: { ...settings, include: ['test/browser/*.check.ts'], maxWorkers: 1, isolate: false },
});
