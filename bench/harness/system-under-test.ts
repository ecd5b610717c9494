import type { Options } from '../options.ts'
import { startStack as startBullmq } from '../systems/bullmq/stack.ts'
import { startStack as startDbos } from '../systems/dbos/stack.ts'
import { startStack as startRestate } from '../systems/restate/stack.ts'
import { startStack as startTxyard, type TxyardStack } from '../systems/txyard/stack.ts'
import type { CallerMethods } from './caller.ts'
import { type NodeProcess, Processes } from './processes.ts'
import type { Stack, StackOptions, SystemName } from './types.ts'

interface Stacks extends Record<SystemName, Stack> {
  txyard: TxyardStack
}

type StartStack<Started> = (
  scope: AsyncDisposableStack,
  processes: Processes,
  options: StackOptions,
) => Promise<Started>

export interface SystemConfig<Name extends SystemName = SystemName> extends StackOptions {
  system: Name
}

export interface SystemUnderTest<Name extends SystemName = SystemName> {
  stack: Stacks[Name]
  processes: Processes
  caller: NodeProcess<CallerMethods>
}

const stackFactories: { [Name in SystemName]: StartStack<Stacks[Name]> } = {
  txyard: startTxyard,
  bullmq: startBullmq,
  restate: startRestate,
  dbos: startDbos,
}

/** Starts a system with empty stores and its own caller. `options` overrides `config`. Disposing `scope` stops it. */
export async function startSystem<Name extends SystemName>(
  scope: AsyncDisposableStack,
  options: Options,
  config: SystemConfig<Name>,
): Promise<SystemUnderTest<Name>> {
  const processes = new Processes(scope)
  const caller = processes.forkModule<CallerMethods>('caller', new URL('caller.ts', import.meta.url))
  const stack = await stackFactories[config.system](scope, processes, {
    ...config,
    shards: options.shards,
    runners: options.runners ?? config.runners,
    env: { BENCH_SLEEP_LISTENER_PORT: String(await caller.callMethod('getSleepListenerPort')) },
    parameters: { ...config.parameters, ...options.parameter?.[config.system] },
  })
  await caller.callMethod('connectClient', config.system, stack.clientOptions)
  return { stack, processes, caller }
}
