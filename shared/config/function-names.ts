import type { InvocationRequest } from '../redis/options.ts'

export function getStepRunnerId(nodeGroup: string): string {
  return `step-runner-${nodeGroup}`
}

/** The id of the function that handles `invocationRequest`. */
export function getWorkerFunctionId(invocationRequest: InvocationRequest): string {
  if ('nodeGroup' in invocationRequest) return getStepRunnerId(invocationRequest.nodeGroup)
  return invocationRequest.pool === 'webhooks' ? 'webhook-delivery' : invocationRequest.pool
}

export function getFunctionName(prefix: string, id: string): string {
  return `${prefix}-${id}`
}
