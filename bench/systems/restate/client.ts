import { createHttpClient } from '../../harness/http.ts'
import type { WorkloadClient } from '../../harness/types.ts'

export function createClient({ url }: { url: string }): WorkloadClient {
  const { sendRequest } = createHttpClient(url)
  return {
    runTransaction: (handler, order) =>
      sendRequest('POST', `/bench/${handler}`, order, { 'idempotency-key': order.id }),
    wakeTransaction: (id, value) => sendRequest('POST', `/restate/awakeables/${id}/resolve`, value),
  }
}
