// One Lambda instance. It reads events and writes results as JSON lines on file descriptor 3. Reads are blocking, so
// a handler's pending timers and I/O make no progress between invocations.
import { readSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

const channel = 3
const [file, exported] = process.env._HANDLER.split('.')

function readInvocation() {
  const chunks = []
  for (;;) {
    const chunk = Buffer.allocUnsafe(1 << 16)
    const length = readSync(channel, chunk)
    if (length === 0) process.exit()
    chunks.push(chunk.subarray(0, length))
    if (chunk[length - 1] === 10) return JSON.parse(Buffer.concat(chunks).toString())
  }
}

function writeResponse(message) {
  const line = Buffer.from(`${JSON.stringify(message)}\n`)
  for (let written = 0; written < line.length;) written += writeSync(channel, line, written)
}

const handler = (await import(pathToFileURL(join(process.cwd(), `${file}.mjs`)).href))[exported]
if (handler.length > 2) throw new Error('Lambda rejects a handler with a callback parameter since Node 24')
// Keeps the event loop alive, so that a handler that never settles times out instead of exiting.
setInterval(() => {}, 2 ** 30)

for (;;) {
  const { event, awsRequestId, deadline } = readInvocation()
  try {
    writeResponse({
      result: await handler(event, { awsRequestId, getRemainingTimeInMillis: () => deadline - Date.now() }),
    })
  } catch (error) {
    writeResponse({ error: { name: error?.name, message: error?.message } })
  }
}
