import { expect, test } from 'vitest'
import { checkWebhookUrl } from '../../../shared/webhooks/outbound/address-guard.ts'

test.each(
  `127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 127.0.0.1. ①②⑦.0.0.1 %31%32%37.0.0.1 0 0.0.0.0 10.1.2.3 172.16.0.1 192.168.0.1
   169.254.169.254 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 localhost LOCALHOST. api.localhost example.com@127.0.0.1
   [::] [::1] [::ffff:127.0.0.1] [::ffff:a9fe:a9fe] [::127.0.0.1] [::ffff:0:a00:1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] [2002:7f00:1::]
   [2001::1] [fe80::1] [fec0::1] [fd00:ec2::254] [ff02::1]`.split(/\s+/),
)('%s is refused', (host) => {
  expect(() => checkWebhookUrl(`http://${host}/hook`, [])).toThrow(/webhook.*private/)
})

test.each(['example.com', 'localhost.example.com', '8.8.8.8', '172.32.0.1', '[2606:4700::1111]', '[64:ff9b::808:808]'])(
  '%s is taken',
  (host) => {
    expect(checkWebhookUrl(`https://${host}/hook`, [])).toBe(`https://${host}/hook`)
  },
)

test.each(['', 'example.com/hook', 'ftp://example.com', 'file:///etc/passwd', 'https://'])(
  '%j is no webhook URL',
  (url) => {
    expect(() => checkWebhookUrl(url, [])).toThrow('webhook must be a URL')
  },
)

test('the URL is normalised and bounded', () => {
  expect(checkWebhookUrl(' HTTPS://Bücher.example:443/a b\r\n?x=1#top', [])).toBe(
    'https://xn--bcher-kva.example/a%20b?x=1',
  )
  expect(() => checkWebhookUrl(`https://example.com/${'a'.repeat(2048)}`, [])).toThrow('2048')
})

test.each([
  ['10.1.2.3', '10.0.0.0/8', true],
  ['[::ffff:10.1.2.3]', '10.0.0.0/8', true],
  ['192.168.0.1', '10.0.0.0/8', false],
  ['[fd00::1]', 'fd00::/8', true],
  ['[::1]', '::1', true],
  ['[::1]', '127.0.0.0/8', false],
  ['localhost', '127.0.0.0/8', true],
  ['localhost', 'LocalHost', true],
  ['127.0.0.2', '127.0.0.1', false],
])('%s with %s listed is allowed: %s', (host, entry, allowed) => {
  const check = expect(() => checkWebhookUrl(`http://${host}/`, [entry]))
  if (allowed) check.not.toThrow()
  else check.toThrow('private')
})
