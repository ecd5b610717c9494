import { request } from 'node:http'
import { json } from 'node:stream/consumers'

/** The provider honours idempotency keys, so no step needs time for an unknown outcome to settle. */
export const stepDefaults = { backoff: { initial: 200, max: '2s' }, settleTime: 0 } as const

export function postToProvider(path: string): Promise<any> {
  return new Promise((resolve, reject) => {
    request(`${process.env.PROVIDER_URL}${path}`, { method: 'POST' }, (response) => resolve(json(response)))
      .on('error', reject)
      .end()
  })
}
