import { randomBytes } from 'node:crypto'
import { readdir, readFile } from 'node:fs/promises'
import { extname, join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { createLogFromEnv } from '../shared/config/log.ts'
import { readRequired } from '../shared/config/read.ts'
import { variables } from '../shared/config/variables.ts'
import type { Host } from './host.ts'
import type { HttpResponse } from './http/response.ts'
import { type HttpHandler, type Responder, createHttpHandler } from './http/serve.ts'

const contentTypes: Record<string, string> = {
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.png': 'image/png',
  '.txt': 'text/plain; charset=utf-8',
}

function buildSecurityHeaders(nonce?: string): Record<string, string> {
  return {
    'content-security-policy':
      `default-src 'none'; script-src 'self'; style-src 'self'${nonce ? ` 'nonce-${nonce}'` : ''}; img-src 'self' data:; ` +
      `connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`,
    'cross-origin-opener-policy': 'same-origin',
    'cross-origin-resource-policy': 'same-origin',
    'referrer-policy': 'no-referrer',
    'x-content-type-options': 'nosniff',
  }
}

/** Renders index.html with links relative to `path`, so that they resolve under any stage or base path. */
async function renderPage(directory: string, path: string): Promise<HttpResponse> {
  const depth = path.split('/').length - 3
  const base = depth < 0 ? 'console/' : '../'.repeat(depth) || './'
  const nonce = randomBytes(16).toString('base64')
  const html = await readFile(join(directory, 'index.html'), 'utf8')
  return {
    statusCode: 200,
    headers: {
      ...buildSecurityHeaders(nonce),
      'content-type': 'text/html; charset=utf-8',
      'cache-control': 'no-store',
    },
    body: html.replaceAll('%BASE%', base).replaceAll('%NONCE%', nonce),
  }
}

/** An asset's file name contains a hash of its content, so the response is cacheable indefinitely. */
async function readAsset(file: string, gzip: boolean): Promise<HttpResponse> {
  const bytes = await readFile(file)
  return {
    statusCode: 200,
    headers: {
      ...buildSecurityHeaders(),
      'content-type': contentTypes[extname(file)] ?? 'application/octet-stream',
      'cache-control': 'public, max-age=31536000, immutable',
      vary: 'accept-encoding',
      ...(gzip && { 'content-encoding': 'gzip' }),
    },
    body: (gzip ? gzipSync(bytes) : bytes).toString('base64'),
    isBase64Encoded: true,
  }
}

/** Serves the console's static files. They contain no data, so this function needs no API key and no store. */
export function createHandler(host: Host): HttpHandler {
  const assetCache = new Map<string, HttpResponse>()
  const respond: Responder = async ({ path, headers }, { parameters: { file = '' } }) => {
    const directory = readRequired(host.env, variables.consoleDirectory)
    // Open only names from the directory listing, which prevents path traversal.
    if (file === 'index.html' || !(await readdir(directory)).includes(file)) return renderPage(directory, path)
    const gzip = /\bgzip\b(?!;\s*q=0(?![.\d]))/.test(headers['accept-encoding'] ?? '')
    const response = assetCache.get(`${gzip} ${file}`) ?? (await readAsset(join(directory, file), gzip))
    assetCache.set(`${gzip} ${file}`, response)
    return response
  }
  return createHttpHandler(host.log ?? createLogFromEnv(host.env), { consolePage: respond, consoleFile: respond })
}
