import type { Ring } from '../shared/store/options.ts'
import { runArchiver } from '../shared/workers/archiver.ts'
import type { Handler, Host } from './host.ts'
import { workerHandler } from './worker.ts'

export function createHandler(host: Host): Handler<Ring, void> {
  return workerHandler(host, runArchiver)
}
