import { afterAll, expect, test } from 'vitest'
import { Txyard } from '../../../infra/index.ts'
import { removeDirectory, createTempDirectory } from '../../support/launch.ts'
import { app, createStack } from './stacks.ts'

const tempDirectory = createTempDirectory('invalid-options')
afterAll(() => removeDirectory(tempDirectory))

test.for<[object, RegExp]>([
  [{ app: 'missing.ts' }, /missing\.ts does not exist/],
  [{ profile: 'cheap' }, /production or sandbox, not cheap/],
  [{ name: 'pay ments' }, /name must contain only letters/],
  [{ name: 'x'.repeat(60) }, /exceeds Lambda's limit of 64 characters/],
  [{ namespace: 'eu west' }, /namespace must be 1 to 56/],
  [{ shards: 257 }, /shards must be an integer from 1 to 256/],
  [{ redis: { primaries: 2 } }, /cannot exceed shards/],
  [{ redis: { nodeType: 'cache.t4g.small' } }, /cannot be durable/],
  [{ redis: { replicas: 0 } }, /needs a replica/],
  [{ redis: { host: 'rediss://:secret@redis.test', cluster: true } }, /bare host name/],
  [{ redis: { host: 'redis.test' } }, /redis\.cluster must be true or false/],
  [{ vpc: 'none' }, /redis needs a host/],
  [{ environment: { TXYARD_SHARDS: '2' } }, /set by the construct/],
  [{ environment: { KEY: undefined } }, /KEY must be a string/],
  [{ nodeGroups: { payout: {} } }, /payout is not defined in the app\. Defined names: master, payouts/],
  [{ nodegroups: {} }, /no option nodegroups/],
])('rejects %j', ([options, message]) => {
  expect(() => new Txyard(createStack(tempDirectory), 'Txyard', { app, ...options })).toThrow(message)
})
