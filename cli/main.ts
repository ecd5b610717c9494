#!/usr/bin/env node
import { Command } from 'commander'
import { addStackCommands } from './commands/index.ts'
import { addDevCommand } from './dev/index.ts'
import { addInitCommand } from './init/index.ts'
import { manifest } from './package.ts'
import { addRecoveryCommands } from './recovery/index.ts'

const program = new Command('txyard')
  .description(manifest.description)
  .version(manifest.version)
  .showHelpAfterError('(see --help)')
  .helpCommand(false)
program.commandsGroup('Development:')
addInitCommand(program)
addDevCommand(program)
addStackCommands(program)
addRecoveryCommands(program)

try {
  await program.parseAsync()
} catch (error) {
  console.error(`txyard: ${(error as Error).message}`)
  process.exitCode = 1
}
