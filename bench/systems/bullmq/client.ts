import { type Job, type JobsOptions, Queue, QueueEvents } from 'bullmq'
import type { WorkloadClient } from '../../harness/types.ts'
import { monthMs, type Order } from '../../workload.ts'
import type { BullmqConfig } from './stack.ts'
import type { JobData } from './worker.ts'

interface PendingAdd {
  job: { name: string; data: JobData; opts: JobsOptions }
  resolve: (job: Promise<Job<JobData>>) => void
}

interface PendingResult {
  resolve: (output: unknown) => void
  reject: (error: Error) => void
  addedJob: Promise<Job<JobData>>
}

export async function createClient({ connection, bulk, removeOnComplete }: BullmqConfig): Promise<WorkloadClient> {
  const queue = new Queue<JobData>('bench', { connection, defaultJobOptions: { removeOnComplete } })
  const events = new QueueEvents('bench', { connection, lastEventId: '0' })
  await Promise.all([queue.waitUntilReady(), events.waitUntilReady()])

  // Listening before the job is added saves the round trip that `waitUntilFinished` makes.
  const pendingResults = new Map<string, PendingResult>()
  events.on('completed', ({ jobId, returnvalue }) => pendingResults.get(jobId)!.resolve(returnvalue))
  events.on('failed', ({ jobId, failedReason }) => pendingResults.get(jobId)!.reject(new Error(failedReason)))

  let pendingAdds: PendingAdd[] = []
  function flushAdds(): void {
    const batch = pendingAdds
    pendingAdds = []
    const jobs = batch.map(({ job }) => job)
    const [first] = jobs
    if (!first) return
    const addedJobs =
      jobs.length === 1 ? queue.add(first.name, first.data, first.opts).then((job) => [job]) : queue.addBulk(jobs)
    batch.forEach(({ resolve }, index) => resolve(addedJobs.then((added) => added[index]!)))
  }

  /** Jobs added in one event loop iteration share an `addBulk`, as txyard's starts share a script call. */
  function addJob(name: string, order: Order, delay?: number): Promise<Job<JobData>> {
    const { promise, resolve } = Promise.withResolvers<Job<JobData>>()
    pendingAdds.push({ job: { name, data: { step: 1, order }, opts: { jobId: order.id, delay } }, resolve })
    if (pendingAdds.length >= bulk) flushAdds()
    else if (pendingAdds.length === 1) setImmediate(flushAdds)
    return promise
  }

  return {
    runTransaction(name, order) {
      const { promise, resolve, reject } = Promise.withResolvers()
      const addedJob = addJob(name, order)
      pendingResults.set(order.id, { resolve, reject, addedJob })
      addedJob.catch(reject)
      return promise.finally(() => pendingResults.delete(order.id))
    },
    submitTransaction: (name, order) => addJob(name, order, monthMs),
    async wakeTransaction(jobId, value) {
      const job = await pendingResults.get(jobId)!.addedJob
      // One connection preserves the order of the two commands, so they can share a round trip.
      await Promise.all([job.updateData({ ...job.data, value }), job.promote()])
    },
  }
}
