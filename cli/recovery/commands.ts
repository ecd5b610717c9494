import type { RestoreProgress } from '../../shared/recovery/restore.ts'
import { type Cell, print, printCells, printJson, startProgress } from '../commands/output.ts'
import { openTarget, type TargetOptions } from './target.ts'

export interface DoctorOptions extends TargetOptions {
  seconds: number
  json?: boolean
}

export interface RestoreOptions extends TargetOptions {
  trustSleepers?: boolean
  json?: boolean
}

const styles = { ok: 'green', warning: 'yellow', fault: 'red' } as const

const redisLosses = `
What Redis has lost, and the archive cannot know:
  - Transactions that it had not copied yet: most unfinished ones, and those that had just finished. They are lost, and
    their externalIds can start again, with new idempotency keys. Reconcile with your providers before clients retry.
  - What a sleeper did after it was copied. It may have been cancelled, or have paid out, and its switches may have changed.
  - Provider events that were buffered, or written to a sleeper. Have your providers send them again.
  - Whether a pending webhook or hook had been sent. Each is sent again.`

const postgresLosses = `
Also lost with the backup: transactions without an externalId that had finished and left Redis, and unhandled events.`

function printLosses({ shards, losses }: RestoreProgress): void {
  const faults = new Set(shards.map(({ fault }) => fault))
  const lines = faults.has('redisOlder') ? redisLosses.split('\n') : []
  if (faults.has('postgresOlder')) {
    lines.push(
      '',
      `${losses.transactionCount} transactions lost part or all of their record with the backup of Postgres:`,
      ...losses.txIds.map((txId) => `  ${txId}`),
      `Up to ${losses.fingerprintCount} externalIds and references belong to transactions that are lost. A start with such an externalId gets 409.`,
      postgresLosses.trim(),
    )
  }
  for (const line of lines) print(line)
}

export async function runDoctorCommand(options: DoctorOptions): Promise<void> {
  const target = await openTarget(options)
  const findings = await target
    .sendRequest({ action: 'doctor', seconds: options.seconds })
    .finally(() => target.close())
  if (findings.some(({ verdict }) => verdict === 'fault')) process.exitCode = 1
  if (options.json) return printJson({ findings })
  for (const { check, verdict, detail, cases = [] } of findings) {
    const label: Cell = { text: verdict.padEnd(7), style: styles[verdict] }
    printCells(label, check.padEnd(11), detail)
    for (const line of cases) print(`  ${line}`)
  }
}

export async function runRestoreCommand(options: RestoreOptions): Promise<void> {
  const target = await openTarget(options)
  const progress = startProgress()
  try {
    for (;;) {
      const result = await target.sendRequest({ action: 'restore', trustSleepers: options.trustSleepers })
      const { archive, finished, asleep, stuck } = result.counts
      const total = archive + finished + asleep + stuck
      progress.show(`${total} transactions so far`)
      if (!result.isComplete) continue
      progress.clear()
      if (options.json) return printJson(result)
      if (result.shards.length === 0) return print('The stores agree, so there is nothing to restore.')
      print(`Restored ${total} transactions. Starts are accepted again.`)
      print(`  ${archive} finished`)
      print(`  ${finished} finished, with a webhook or hook to send`)
      print(`  ${asleep} asleep again`)
      print(`  ${stuck} stuck until you have checked them: see \`txyard list --status stuck\` and \`txyard resume\``)
      printLosses(result)
      return
    }
  } finally {
    await target.close()
  }
}
