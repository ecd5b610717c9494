import { type BrowserContextOptions, chromium } from 'playwright-core'
import { expect, onTestFinished } from 'vitest'
import which from 'which'
import { waitTimeoutMs } from '../../support/wait-until.ts'

export async function launchBrowser() {
  const browser = await chromium.launch({
    executablePath: await which('chromium'),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  })

  /** Opens `url` in a tab that fails the test on a CSP violation, a cross-origin request, an exception or an alert. */
  async function openPage(url: string, options: BrowserContextOptions = {}) {
    const context = await browser.newContext({
      viewport: { width: 1400, height: 900 },
      reducedMotion: 'reduce',
      ...options,
    })
    context.setDefaultTimeout(waitTimeoutMs)
    const violations: string[] = []
    const { origin } = new URL(url)
    await context.route(
      (target) => target.origin !== origin,
      (route) => (violations.push(`Request to ${route.request().url()}`), route.abort()),
    )
    await context.exposeFunction('reportViolation', (text: string) => violations.push(`Policy violation: ${text}`))
    await context.addInitScript(
      `addEventListener('securitypolicyviolation', (event) => reportViolation(event.violatedDirective + ' ' + event.blockedURI))`,
    )
    const page = await context.newPage()
    page.on('pageerror', (error) => violations.push(`Exception: ${error.message}`))
    page.on('dialog', (dialog) => (violations.push(`Alert: ${dialog.message()}`), dialog.dismiss()))
    onTestFinished(async () => {
      await context.close()
      expect(violations).toEqual([])
    })
    await page.goto(url)
    return { page, violations }
  }
  return { openPage, close: () => browser.close() }
}
