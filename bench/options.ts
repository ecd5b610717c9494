import { Command, InvalidArgumentError } from 'commander'

/** Overrides of a peer's configuration, by parameter name. */
export type PeerParameters = Record<string, unknown>
type ParametersBySystem = Partial<Record<string, PeerParameters>>

/** The command line. README.md describes each option. */
export interface Options {
  names: string[]
  seconds?: number
  runs: number
  inFlight: number
  only?: string[]
  runners?: number
  shards: number
  scale: number
  parameter?: ParametersBySystem
  profile?: boolean
  json?: boolean
  build: boolean
}

function parsePositiveNumber(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Expected a number greater than 0.')
  return Number(text)
}

function addParameter(text: string, parameters: ParametersBySystem = {}): ParametersBySystem {
  const [, system, name, json] = /^(bullmq|restate|dbos)\.([\w-]+)=(.+)$/.exec(text) ?? []
  if (!system || !name || !json) throw new InvalidArgumentError('Expected peer.name=json, as in restate.partitions=4.')
  try {
    return { ...parameters, [system]: { ...parameters[system], [name]: JSON.parse(json) } }
  } catch {
    throw new InvalidArgumentError(`Expected JSON as the value of ${system}.${name}.`)
  }
}

export function parseOptions(): Options {
  const command = new Command('npm run bench --')
    .usage('[row...] | wide [case...] | cost [options]')
    .description('bench/README.md lists the rows and the cases.')
    .argument('[names...]')
    .option('--seconds <n>', 'measured time of a run (default: 4; 2 with a delay; 20 for cost)', parsePositiveNumber)
    .option('--runs <n>', 'runs of each system in a row', parsePositiveNumber, 3)
    .option('--in-flight <n>', 'concurrent transactions in a throughput row', parsePositiveNumber, 256)
    .option('--only <names>', 'only these systems, or for wide these of connect, http, cli', (text) => text.split(','))
    .option('--runners <n>', 'runners per shard (default: 1; 2 for wide; 16 for invokes and cost)', parsePositiveNumber)
    .option('--shards <n>', "txyard's shard count", parsePositiveNumber, 1)
    .option('--scale <n>', 'multiplier for the counts of wide and sleepers', parsePositiveNumber, 1)
    .option('--parameter <peer.name=json>', "override a parameter of a peer's configuration", addParameter)
    .option('--profile', "profile txyard's processes and scripts into bench/profiles/")
    .option('--json', 'print the results as JSON, and the text on stderr')
    .option('--no-build', 'use dist/ without rebuilding it')
    .parse()
  return { ...command.opts<Omit<Options, 'names'>>(), names: command.args }
}

/** Whether `--only` includes the system or transport `name`. */
export function isSelected({ only }: Options, name: string): boolean {
  return only?.includes(name) ?? true
}
