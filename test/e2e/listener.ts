import { once } from 'node:events'
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http'
import { text } from 'node:stream/consumers'
import { startServer } from './deployed/listen.ts'

export interface ReceivedRequest {
  method: string
  path: string
  headers: IncomingHttpHeaders
  body: string
}

/** Starts a loopback server that records each request and passes it to `respond`. */
export async function startListener(
  respond: (request: ReceivedRequest, response: ServerResponse) => unknown,
  port = 0,
) {
  const received: ReceivedRequest[] = []
  const server = createServer((request, response) => {
    const recordRequest = (body: string) => {
      received.push({ method: request.method!, path: request.url!, headers: request.headers, body })
      return respond(received.at(-1)!, response)
    }
    text(request).then(recordRequest, () => response.destroy())
  })
  const { url } = await startServer(server, port)
  return {
    port: Number(new URL(url).port),
    url,
    received,
    async stop() {
      server.closeAllConnections()
      await once(server.close(), 'close')
    },
  }
}

export type Listener = Awaited<ReturnType<typeof startListener>>
