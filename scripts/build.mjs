// Compiles the package into dist/, and bundles the console and each function's handler.
import { execSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { buildConsole } from './build-console.mjs';
import { BUNDLING } from './bundling.mjs';
import { inlineSmithy } from './inline-smithy.mjs';

rmSync('dist', { recursive: true, force: true });
execSync('tsc --project tsconfig.build.json', { stdio: 'inherit' });
chmodSync('dist/cli/main.js', 0o755);
await inlineSmithy('dist/client');
await buildConsole('dist/console');

await build({
  ...BUNDLING,
  entryPoints: readdirSync('functions')
    .map((name) => ({ in: `functions/${name}/handler.ts`, out: `${name}/index` }))
    .filter((entry) => existsSync(entry.in)),
  outdir: 'dist/bundles',
  outExtension: { '.js': '.mjs' },
});

writeFileSync('dist/.built', '');
