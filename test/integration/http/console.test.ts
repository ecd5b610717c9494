import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { afterAll, describe, expect, test } from 'vitest'
import { createHandler } from '../../../functions/console.ts'
import { removeDirectory, createTempDirectory } from '../../support/launch.ts'
import { gateways, createLambdaContext } from './events.ts'

const parentDirectory = createTempDirectory('console')
const directory = join(parentDirectory, 'console')
mkdirSync(directory)
writeFileSync(join(parentDirectory, 'outside.txt'), 'not for the web')
writeFileSync(join(directory, 'index.html'), '<script src="%BASE%app-1.js" nonce="%NONCE%"></script>')
writeFileSync(join(directory, 'app-1.js'), 'alert("é")')
afterAll(() => removeDirectory(parentDirectory))

const handler = createHandler({ env: { TXYARD_CONSOLE_DIR: directory }, loadApp: () => Promise.reject(new Error()) })

describe.each(Object.entries(gateways))('through a %s', (_, gateway) => {
  const get = (target: string, headers = {}) =>
    handler(gateway({ method: 'GET', target, headers }), createLambdaContext())

  test.for(['/console', '/console/', '/console/index.html', '/console/a/', '/console/transactions/tx-1'])(
    'the page at %s finds its script under a stage',
    async (path) => {
      const script = /src="([^"]+)"/.exec((await get(path)).body)![1]!
      expect(new URL(script, `http://localhost/stage${path}`).pathname).toBe('/stage/console/app-1.js')
    },
  )

  test('each page has a unique nonce, in a policy that allows no inline or cross-origin content', async () => {
    const [first, second] = [await get('/console'), await get('/console')]
    const nonce = /nonce="([^"]+)"/.exec(first.body)![1]!
    expect(first.headers['content-security-policy']).toContain(`script-src 'self'; style-src 'self' 'nonce-${nonce}'`)
    expect(first.headers['content-security-policy']).not.toMatch(/unsafe|\*|http/)
    expect(second.body).not.toContain(nonce)
  })

  test('an asset is compressed only for a browser that accepts it', async () => {
    const getAssetBytes = async (accepted: string) =>
      Buffer.from((await get('/console/app-1.js', { 'accept-encoding': accepted })).body, 'base64')
    expect(gunzipSync(await getAssetBytes('gzip, br')).toString()).toBe('alert("é")')
    expect((await getAssetBytes('gzip;q=0')).toString()).toBe('alert("é")')
  })

  test.for(['../outside.txt', '..%2Foutside.txt', '..', '%00'])('/console/%s is the page, not a file', async (file) => {
    expect((await get(`/console/${file}`)).body).toMatch(/^<script/)
  })
})
