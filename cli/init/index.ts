import { lstatSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Command } from 'commander'
import { createProjectFiles } from './files.ts'
import { completeManifest } from './manifest.ts'

const nextSteps = `
Next:
  npm install
  npx txyard dev     Run the app on this machine
  npx vitest run     Test it
  npx cdk deploy     Deploy it to AWS`

/** Creates the project files that `directory` lacks, and returns a report line for each file. */
export function initializeProject(directory: string): string[] {
  const hasFile = (name: string): boolean => lstatSync(join(directory, name), { throwIfNoEntry: false }) !== undefined
  const manifestPath = join(directory, 'package.json')
  const { text, additions, isEsModule } = completeManifest(manifestPath)
  // Node runs a .ts file as an ES module only in a package of that type, and a .mts file in any package.
  const stackFile = ['stack.ts', 'stack.mts'].find(hasFile) ?? (isEsModule ? 'stack.ts' : 'stack.mts')
  const report = Object.entries(createProjectFiles({ isEsModule, stackFile })).map(([name, content]) => {
    if (hasFile(name)) return `Kept     ${name}, which was already there`
    writeFileSync(join(directory, name), content, { flag: 'wx' })
    return `Created  ${name}`
  })
  if (additions.length === 0) return report
  writeFileSync(manifestPath, text)
  return [...report, `Added    to package.json: ${additions.join(', ')}`]
}

export function addInitCommand(program: Command): void {
  program
    .command('init')
    .description('Add an app, a test and a CDK stack to this directory, overwriting nothing')
    .action(() => console.log([...initializeProject(process.cwd()), nextSteps].join('\n')))
}
