import { execFileSync } from 'node:child_process'
import { closeSync, fdatasyncSync, openSync, writeSync } from 'node:fs'
import { availableParallelism, cpus, loadavg, tmpdir } from 'node:os'
import { join } from 'node:path'
import manifest from '../package.json' with { type: 'json' }
import { formatValue } from './report.ts'
import { computePercentile } from './statistics.ts'

function measureFsyncMs(): number {
  const descriptor = openSync(join(tmpdir(), 'fsync'), 'a')
  const durations = Array.from({ length: 50 }, () => {
    const startedAt = performance.now()
    writeSync(descriptor, Buffer.alloc(512))
    fdatasyncSync(descriptor)
    return performance.now() - startedAt
  })
  closeSync(descriptor)
  return computePercentile(durations, 0.5)
}

export function describeMachine(): Record<string, string> {
  const { dependencies } = manifest
  const redisVersion = execFileSync(process.env.TEST_REDIS_SERVER!, ['--version'], { encoding: 'utf8' })
  return {
    cpu: `${availableParallelism()} cores of ${cpus()[0]?.model}`,
    load: `load ${formatValue(loadavg()[0])}`,
    fsync: `fsync ${formatValue(measureFsyncMs())} ms`,
    node: `Node ${process.versions.node}`,
    redis: redisVersion.replace(/ server v=(\S+).*/s, ' $1'),
    bullmq: `BullMQ ${dependencies.bullmq}`,
    restate: `Restate ${dependencies['@restatedev/restate-server']}`,
    dbos: `DBOS ${dependencies['@dbos-inc/dbos-sdk']}`,
  }
}
