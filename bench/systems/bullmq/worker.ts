import { DelayedError, type Job, Worker } from 'bullmq'
import { serveMethods } from '../../harness/ipc.ts'
import { notifySleep } from '../../harness/sleep-notifications.ts'
import { applyStep, createWokenOrder, monthMs, type Order } from '../../workload.ts'
import type { BullmqConfig } from './stack.ts'

export interface JobData {
  /** The number of the next step. */
  step: number
  order: Order
  /** Set by the client when it wakes the job. */
  value?: number
}

export type WorkerMethods = typeof methods

/** By job name, in BullMQ's "process step jobs" pattern. The job's completion stores the last step. */
const processors: Record<string, (job: Job<JobData>, token?: string) => Promise<Order>> = {
  async steps(job) {
    while (job.data.step < 3) {
      const { step, order } = job.data
      await job.updateData({ step: step + 1, order: applyStep(step, order) })
    }
    return applyStep(3, job.data.order)
  },
  async wait(job, token) {
    if (job.data.value !== undefined) return createWokenOrder(job.data.order, job.data.value)
    await job.moveToDelayed(Date.now() + monthMs, token)
    notifySleep(job.id!, job.id!)
    throw new DelayedError()
  },
}

/** A `Worker` fetches one job at a time, so several in one process can be faster. */
async function startWorkers({ connection, concurrency, instances }: BullmqConfig): Promise<void> {
  const options = { connection, concurrency: Math.ceil(concurrency / instances) }
  const workers = Array.from(
    { length: instances },
    () => new Worker<JobData>('bench', (job, token) => processors[job.name]!(job, token), options),
  )
  await Promise.all(workers.map((worker) => worker.waitUntilReady()))
}

const methods = { startWorkers }
serveMethods(methods)
