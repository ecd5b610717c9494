import type { PauseTarget } from '../../shared/model/requests.ts'
import { CommandError } from './exit.ts'
import { print, printJson } from './output.ts'
import type { Stack, StackOptions } from './stack.ts'

export interface PauseOptions extends StackOptions {
  type?: string
  resource?: string
}

function getTarget({ type, resource }: PauseOptions): PauseTarget {
  if (resource !== undefined) return { resource }
  if (type !== undefined) return { transactionType: type }
  throw new CommandError('usage', 'Specify --type or --resource')
}

function createPauseCommand(action: 'pause' | 'unpause'): (stack: Stack, options: PauseOptions) => Promise<void> {
  return async ({ client }, options) => {
    await client[action](getTarget(options))
    const { paused } = await client.stats()
    if (options.json) return printJson(paused)
    print(`Paused pipelines: ${paused.transactionTypes.join(', ') || 'none'}`)
    print(`Paused resources: ${paused.resources.join(', ') || 'none'}`)
  }
}

export const pause = createPauseCommand('pause')
export const unpause = createPauseCommand('unpause')
