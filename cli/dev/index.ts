import { InvalidArgumentError, type Command } from 'commander'
import { defaultPort, type DevOptions } from './options.ts'

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('Expected an integer from 0 to 65535.')
  return Number(text)
}

function appendValue(value: string, previousValues: string[] | undefined): string[] {
  return [...(previousValues ?? []), value]
}

export function addDevCommand(program: Command): void {
  program
    .command('dev')
    .summary('run an app on this machine, with its own Redis and Postgres')
    .description('Runs an app on 127.0.0.1 with its own Redis and Postgres, and reloads it when it changes.')
    .option('--app <file>', 'the .ts, .js or .mjs file of the app (default: app.* here or in src/)')
    .option('--port <n>', `0 selects a free port (default: ${defaultPort}, or a free one if that is busy)`, parsePort)
    .option('--data-dir <dir>', 'where data and generated keys are kept', '.txyard')
    .option('--key <owner=key>', 'a client key; repeat it for more owners', appendValue)
    .option('--operator-key <key>', 'the key with access to every owner')
    .option('--quiet', 'print only warnings and errors')
    .addHelpText(
      'after',
      '\nKeys that are not given are generated. Set REDIS_URL or DATABASE_URL to use your own servers.',
    )
    .action(async (options: DevOptions) => (await import('./dev.ts')).runDev(options))
}
