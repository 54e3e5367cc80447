import { Command } from 'commander';
import { vi } from 'vitest';
import { startCli } from '../support/cli.ts';

/** The real command line, with its parser whole and its commands made to do nothing. */
export async function inertProgram() {
  const parse = vi.spyOn(Command.prototype, 'parseAsync').mockReturnValue(Promise.resolve());
  await startCli([]).done;
  const [program] = parse.mock.contexts;
  parse.mockRestore();
  for (const { command } of commandsOf(program)) command.action(() => {});
  return program;
}

/** Every command that can be run, with the words that name it. */
export function commandsOf(parent, words = []) {
  return parent.commands.flatMap((command) => {
    const path = [...words, command.name()];
    return command.commands.length > 0 ? commandsOf(command, path) : [{ name: path.join(' '), command }];
  });
}
