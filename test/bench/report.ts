import { availableParallelism, cpus, loadavg } from 'node:os';

/** Prints a Markdown table, as the docs hold it. */
export function printTable(header, rows) {
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n${lines.join('\n')}\n`);
}

/** Three significant digits. */
export const figure = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

/** A target that is missed fails the command, once every figure is out. */
export function target(isMet, description) {
  console.log(`${isMet ? 'Met' : 'MISSED'}: ${description}`);
  if (!isMet) process.exitCode = 1;
}

export function printMachine() {
  const cores = `${availableParallelism()} cores (${process.arch} ${cpus()[0].model})`;
  console.log(`Node ${process.version} on ${cores}, at a load average of ${loadavg()[0].toFixed(1)}`);
}
