// The child's side of the method calls that processes.ts makes over Node's IPC channel.
import { writeFileSync } from 'node:fs'
import { Session } from 'node:inspector/promises'

export type Methods = Record<string, (...args: never[]) => unknown>
export type ProfilerMethods = typeof profilerMethods

export interface CallRequest {
  id: number
  method: string
  args: never[]
}

export interface CallResponse {
  id: number
  result?: unknown
  error?: string
}

/** The id of the response that a child sends, without a request, when it can accept calls. */
export const readyId = 0

const session = new Session()

const profilerMethods = {
  async startProfile(): Promise<void> {
    session.connect()
    await session.post('Profiler.enable')
    await session.post('Profiler.start')
  },
  async saveProfile(path: string): Promise<void> {
    writeFileSync(path, JSON.stringify((await session.post('Profiler.stop')).profile))
    session.disconnect()
  },
}

function sendResponse(response: CallResponse): void {
  process.send!(response)
}

/** Lets the parent process call `methods`, and exits when the parent disconnects. */
export function serveMethods(methods: Methods): void {
  const allMethods: Methods = { ...profilerMethods, ...methods }
  async function handleRequest({ id, method, args }: CallRequest): Promise<void> {
    try {
      sendResponse({ id, result: await allMethods[method]!(...args) })
    } catch (error) {
      sendResponse({ id, error: (Error.isError(error) && error.stack) || String(error) })
    }
  }
  process.on('disconnect', () => process.exit())
  process.on('message', (request) => void handleRequest(request as CallRequest))
  sendResponse({ id: readyId })
}
