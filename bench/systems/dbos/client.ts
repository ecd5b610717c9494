import { createHttpClient } from '../../harness/http.ts'
import type { WorkloadClient } from '../../harness/types.ts'

export function createClient({ url }: { url: string }): WorkloadClient {
  const { sendRequest } = createHttpClient(url)
  return {
    runTransaction: (workflow, order) => sendRequest('POST', `/${workflow}`, order),
    wakeTransaction: (id, value) => sendRequest('POST', '/wake', { id, value }),
  }
}
