import { type Command, type CommanderError, InvalidArgumentError, Option } from 'commander'
import { unhandledReasons } from '../../shared/model/requests.ts'
import { statuses } from '../../shared/model/views.ts'
import { exitCodeHelp, exitCodes } from './exit.ts'
import type { Handlers } from './run.ts'

const idHelp = 'a txId, an externalId or a reference'
const timeHelp = 'an ISO 8601 time with its zone, or a duration ago such as 2h'

function parsePositiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a positive integer.')
  return Number(text)
}

function exitAfterUsage(error: CommanderError): never {
  process.exit(error.exitCode === 0 ? 0 : exitCodes.usage)
}

/** Adds the shared options, the help text and the action. `handler` is loaded lazily, which keeps `--help` fast. */
function configureCommand(command: Command, handler: keyof Handlers, examples: string[]): void {
  command
    .option('--json', 'print JSON: one object per line')
    .optionsGroup('Stack selection (default: the `txyard dev` stack in this directory):')
    .option('--url <url>', "a deployed stack's URL (or TXYARD_URL)")
    .option('--api-key <key>', 'its key (or TXYARD_API_KEY, which other users of this machine cannot see)')
    .addOption(new Option('--data-dir <dir>', 'the data directory of `txyard dev` (default: .txyard)').conflicts('url'))
    .addHelpText('after', `\nExamples:\n${examples.map((line) => `  ${line}`).join('\n')}\n\n${exitCodeHelp}`)
    .exitOverride(exitAfterUsage)
    .action(async () => (await import('./run.ts')).runCommand(handler, command.processedArgs, command.opts()))
}

function addSingleCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .argument('<id>', idHelp)
    .option('--owner <owner>', 'the owner of the externalId, if several owners use it')
}

function addValueCommand(program: Command, name: 'switch' | 'event', description: string): Command {
  return addSingleCommand(program, name, description)
    .argument('<name>', `the ${name}'s name`)
    .argument('[value]', 'plain text, a JSON object, array or string, or - for JSON on stdin')
    .option('--text <text>', 'the value, always as a string')
    .option('--value <json>', 'the value, as JSON: true, 42')
    .option('--file <file>', 'the value, as JSON from a file')
}

function addFilterOptions(command: Command): Command {
  return command
    .option('--owner <owner>', 'only this owner')
    .option('--type <pipeline>', 'only this transaction type')
    .option('--from <time>', `started at or after: ${timeHelp}`)
    .option('--to <time>', 'started before')
    .option('--parent <txId>', 'only the children of this transaction')
}

function addBulkCommand(program: Command, name: string, description: string, allTargets: string): Command {
  return addFilterOptions(
    program
      .command(name)
      .description(description)
      .argument('[id...]', idHelp)
      .option('--all', `${allTargets} that matches the filters`)
      .option('--dry-run', 'print the txIds and change nothing'),
  )
}

function addReadCommands(program: Command): void {
  configureCommand(
    addSingleCommand(
      program,
      'status',
      'show the status of a transaction, with its steps, switches and history',
    ).option('--full', 'all steps and untruncated values; with --json, the full state instead of the summary'),
    'status',
    ['txyard status INV-4711', 'txyard status INV-4711 --full --json'],
  )
  configureCommand(
    addSingleCommand(program, 'watch', 'print each change of a transaction until it ends or is stuck').option(
      '--timeout <duration>',
      'stop waiting after this long, such as 30s',
    ),
    'watch',
    ['txyard watch INV-4711 --timeout 5m && echo paid'],
  )
  configureCommand(
    addFilterOptions(program.command('list').description('list transactions, newest first, live and archived'))
      .addOption(new Option('--status <status>', 'only this status').choices(statuses))
      .addOption(new Option('--webhook <status>', 'by result webhook').choices(['pending', 'delivered', 'failed']))
      .option('--external-id <id>', 'only this externalId')
      .option('--reference <reference>', 'only this reference')
      .option('--limit <n>', 'the maximum number of transactions', parsePositiveInteger, 20)
      .addOption(new Option('--all', 'every match').conflicts('limit')),
    'list',
    ['txyard list --status stuck', 'txyard list --owner acme --from 24h --all --json > day.ndjson'],
  )
}

function addControlCommands(program: Command): void {
  configureCommand(
    addValueCommand(program, 'switch', 'set a switch, or read it if no value is given')
      .option('--delete', 'delete the switch')
      .option('--event-id <id>', 'ignore this write if the switch has seen the id before'),
    'switch',
    [
      `txyard switch INV-4711 haveResult '{"paid":true}'`,
      'txyard switch INV-4711 otp --text 004711',
      'txyard switch INV-4711 approved --value true',
      'txyard switch INV-4711 approved',
    ],
  )
  configureCommand(
    addValueCommand(program, 'event', "append an event to one of a transaction's queues").option(
      '--event-id <id>',
      'ignore this event if the queue has seen the id before',
    ),
    'sendEvent',
    [`txyard event ORD-17 shipment '{"parcel":2}' --event-id parcel-2`],
  )
  configureCommand(addSingleCommand(program, 'wake', 'run a sleeping step again now'), 'wake', ['txyard wake INV-4711'])
  configureCommand(
    addBulkCommand(program, 'resume', 'retry stuck transactions with their attempts reset', 'every stuck transaction'),
    'resume',
    ['txyard resume INV-4711 INV-4712', 'txyard resume --all --type payout --from 2h'],
  )
  configureCommand(
    addSingleCommand(program, 'skip', 'continue after a stuck step, rollback or abandon that was completed manually')
      .requiredOption('--note <note>', 'how the step was completed')
      .option('--output <json>', "the step's output as JSON, or - to read it from stdin (default: its input)")
      .option('--file <file>', 'read the output from a file'),
    'skip',
    [
      'txyard skip INV-4711 --note "Paid in the bank portal"',
      `txyard skip INV-4711 --note "Paid in the bank portal" --output '{"transferId":"tr_81"}'`,
    ],
  )
  configureCommand(addSingleCommand(program, 'cancel', 'roll a transaction back and end it as cancelled'), 'cancel', [
    'txyard cancel INV-4711',
  ])
  configureCommand(
    addSingleCommand(
      program,
      'abort',
      'end a stuck or sleeping transaction and its unfinished children, without rollback',
    ).requiredOption('--note <note>', 'how it was resolved; visible to its owner'),
    'abort',
    ['txyard abort INV-4711 --note "Refunded by bank transfer"'],
  )
  configureCommand(
    addBulkCommand(program, 'redeliver', 'send result webhooks again', 'every failed webhook'),
    'redeliver',
    ['txyard redeliver INV-4711', 'txyard redeliver --all --owner acme'],
  )
}

function addPauseCommands(program: Command): void {
  const descriptions = {
    pause: 'begin no further step of a pipeline or a resource; starts are still accepted',
    unpause: 'end a pause',
  }
  for (const name of ['pause', 'unpause'] as const) {
    configureCommand(
      program
        .command(name)
        .description(descriptions[name])
        .option('--type <pipeline>', 'a transaction type')
        .addOption(new Option('--resource <name>', 'a resource').conflicts('type')),
      name,
      [`txyard ${name} --type payout`, `txyard ${name} --resource bank`],
    )
  }
}

function addEventCommands(program: Command): void {
  configureCommand(
    program
      .command('unhandled-events')
      .description('list provider events that no step has read, newest first')
      .option('--webhook <name>', 'only the events of this webhook')
      .addOption(new Option('--reason <reason>', 'only this reason').choices(unhandledReasons))
      .option('--limit <n>', 'the maximum number of events', parsePositiveInteger, 20)
      .addOption(new Option('--all', 'every match').conflicts('limit')),
    'listUnhandledEvents',
    ['txyard unhandled-events --webhook psp --reason unread', 'txyard unhandled-events --all --json > events.ndjson'],
  )
}

function addKeyCommands(program: Command): void {
  const keys = program.command('keys').description('create, list and revoke API keys').exitOverride(exitAfterUsage)
  configureCommand(
    keys
      .command('create')
      .description('create a key, which is printed only once')
      .option('--owner <owner>', 'a client key for this owner')
      .addOption(new Option('--operator', 'an operator key, which can access every owner').conflicts('owner'))
      .option('--name <name>', "the key's purpose; a transaction's history records an operator by this name"),
    'createKey',
    ['txyard keys create --owner acme', 'txyard keys create --operator --name on-call'],
  )
  configureCommand(keys.command('list').description('list the keys'), 'listKeys', ['txyard keys list'])
  configureCommand(
    keys.command('revoke').description('revoke a key').argument('<id>', 'its id in `txyard keys list`'),
    'revokeKey',
    ['txyard keys revoke ID'],
  )
}

/** Adds the commands that call the HTTP API of a running stack. */
export function addStackCommands(program: Command): void {
  program.commandsGroup('Transactions:')
  configureCommand(
    program
      .command('start')
      .description('start a transaction')
      .argument('<type>', "the pipeline's name")
      .argument('[data]', 'its input as JSON, or - to read that from stdin')
      .option('--file <file>', 'read the input from a file')
      .option('--external-id <id>', 'your own id, which makes the start idempotent')
      .addOption(
        new Option('--batch <file>', 'start one for each line of a JSON Lines file, or of stdin for -').conflicts([
          'file',
          'externalId',
          'wait',
          'timeout',
        ]),
      )
      .option(
        '--external-id-field <field>',
        "with --batch: the field of each line that is its transaction's externalId",
      )
      .option('--owner <owner>', 'the owner, under `txyard dev`; otherwise the client key determines it')
      .option('--webhook <url>', 'the URL that receives the result')
      .option('--progress-reports', 'also send progress reports to the webhook')
      .option('--start-at <time>', 'an ISO 8601 time with its zone, or a duration from now such as 10m')
      .option('--wait', 'wait until it ends or is stuck')
      .addOption(new Option('--timeout <duration>', 'wait for at most this duration').implies({ wait: true })),
    'start',
    [
      `txyard start payment '{"amount":1200}' --external-id INV-4711`,
      'txyard start payout --file batch.json --wait',
      'txyard start payout --batch rows.jsonl --external-id-field id',
    ],
  )
  addReadCommands(program)
  addControlCommands(program)
  addPauseCommands(program)
  program.commandsGroup('Provider events:')
  addEventCommands(program)
  program.commandsGroup('Access:')
  addKeyCommands(program)
}
