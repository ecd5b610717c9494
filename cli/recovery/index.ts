import { type Command, InvalidArgumentError, Option } from 'commander'
import type { DoctorOptions, RestoreOptions } from './commands.ts'

function parseSeconds(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('It must be a number of seconds above 0.')
  return Number(text)
}

function addTargetOptions(command: Command): Command {
  return command
    .option('--json', 'print JSON')
    .optionsGroup('Which stack (by default the one of TXYARD_REDIS_URL, or else of `txyard dev` in this directory):')
    .option('--function <name>', "a deployed stack's sweeper, invoked with your AWS credentials")
    .addOption(new Option('--data-dir <dir>', 'the data directory of `txyard dev`').conflicts('function'))
}

export function addRecoveryCommands(program: Command): void {
  program.commandsGroup('Recovery:')
  addTargetOptions(
    program
      .command('doctor')
      .description('check the settings and invariants of a live system; exits 1 on a fault')
      .option('--seconds <n>', 'how long to spend on the invariants', parseSeconds, 30),
  ).action(async (options: DoctorOptions) => (await import('./commands.ts')).runDoctorCommand(options))
  addTargetOptions(
    program
      .command('restore')
      .description('repair the stores after Redis or Postgres has lost data')
      .option('--trust-sleepers', 'put sleepers back to sleep unchecked, instead of making them stuck')
      .addOption(new Option('--app <file>', 'the app to install; a deployed stack has its own').conflicts('function')),
  ).action(async (options: RestoreOptions) => (await import('./commands.ts')).runRestoreCommand(options))
}
