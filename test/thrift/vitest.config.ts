import { defineConfig } from 'vitest/config';
import { settings } from '../../vitest.config.ts';

/** These need Debian's thrift-compiler and python3-thrift, which `npm test` does without. */
export default defineConfig({ test: { ...settings, include: ['test/thrift/*.check.ts'] } });
