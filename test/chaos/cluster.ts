// Injects faults into a deployment's Redis: three primaries and one replica, each behind a proxy.
import assert from 'node:assert/strict'
import { dirname, join } from 'node:path'
import keySlot from 'cluster-key-slot'
import { Redis } from 'ioredis'
import { getScript } from '../../shared/redis/script-source.ts'
import { storeFormat } from '../../shared/model/constants.ts'
import { getShardTag } from '../../shared/model/ids.ts'
import type { Deployment } from '../e2e/deployed/deployment.ts'
import { startRedis } from '../support/launch.ts'
import { waitUntil } from '../support/wait-until.ts'
import type { Random } from './random.ts'
import type { RedisProxy } from './proxy.ts'

/** Automatic failover is off, because it loses the writes that have not been replicated. */
export const clusterConfig = {
  'cluster-replica-no-failover': 'yes',
  'tls-replication': 'yes',
  'repl-diskless-sync-delay': 0,
  'repl-backlog-size': '256kb',
  // The replica's link also uses a proxy, and while that drops traffic no slot can move.
  'repl-timeout': 5,
  'repl-ping-replica-period': 1,
}

export async function openCluster({ stores }: Deployment, proxies: RedisProxy[], shards: number, { drawItem }: Random) {
  const password = decodeURIComponent(new URL(stores.redis.url).password)
  const certFile = stores.resolveEnvironment({}).NODE_EXTRA_CA_CERTS
  const tls = { certFile, keyFile: join(dirname(certFile), 'server.key') }
  const extraRedis = await startRedis({ primaries: 1, durable: true, tls, password, config: clusterConfig })
  const nodes = [...stores.redis.nodes, ...extraRedis.nodes].map((server, index) => {
    const client = new Redis(server.url, {
      tls: { ca: stores.ca },
      maxRetriesPerRequest: null,
      retryStrategy: () => 50,
    })
    client.on('error', () => {})
    const proxy = Object.assign(proxies[index]!, { targetPort: server.port })
    const call = (...args: (string | number)[]): Promise<any> => client.call(...(args as [string]))
    const getInfo = async (name: string) => new RegExp(`^${name}:(.*)`, 'm').exec(await call('INFO'))?.[1]
    const announcePort = () => call('CONFIG', 'SET', 'cluster-announce-tls-port', proxy.port, 'masterauth', password)
    return { server, client, call, getInfo, announcePort, getId: () => call('CLUSTER', 'MYID') }
  })
  type Node = (typeof nodes)[number]

  async function listNodesByRole(role: string) {
    const roles = await Promise.all(nodes.map((node) => node.getInfo('role')))
    return nodes.filter((_, index) => roles[index] === role)
  }
  const isUp = async (node: Node) => (await node.call('CLUSTER', 'INFO')).includes('cluster_state:ok')
  const isLinked = async (node: Node) => (await node.getInfo('master_link_status')) === 'up'
  const isSuccessful = (work: Promise<unknown>) => work.then(Boolean, () => false)

  const [primary, replica] = [nodes[1]!, nodes[3]!]
  await replica.call('CLUSTER', 'RESET', 'HARD')
  await Promise.all(nodes.map((node) => node.announcePort()))
  await replica.call(
    'CLUSTER',
    'MEET',
    '127.0.0.1',
    primary.server.port,
    (await primary.call('CONFIG', 'GET', 'cluster-port')).at(-1),
  )
  await waitUntil('the replica accepts its primary', async () =>
    isSuccessful(replica.call('CLUSTER', 'REPLICATE', await primary.getId())),
  )

  async function isSlotOwner(node: Node, slot: number) {
    const ranges: [number, number, [string, number, string]][] = await node.call('CLUSTER', 'SLOTS')
    const [, , [, , ownerId]] = ranges.find(([first, last]) => first <= slot && slot <= last)!
    return ownerId === (await node.getId())
  }

  /** Valkey refuses this until the node's replica has acknowledged it, and the replica may be resynchronizing. */
  async function setSlot(node: Node, ...args: (string | number)[]) {
    let lastError
    const trySetSlot = () => node.call('CLUSTER', 'SETSLOT', ...args).catch((error) => void (lastError = error))
    await waitUntil(`SETSLOT ${args.join(' ')} succeeds`, trySetSlot, 60_000).catch((error) => {
      throw new Error(`${error.message}: ${lastError}`)
    })
  }

  /** A script that ran while the slot's keys were on two nodes would see half of a shard. */
  async function assertScriptRejected(shard: number, from: Node, to: Node) {
    const prefix = `txyard:{${getShardTag(shard)}}:`
    const args = [getScript('admin/ping').source, 2, `${prefix}meta`, `${prefix}none`, shard, shards, '', 0, 0] as const
    await assert.rejects(from.client.eval(...args), /TRYAGAIN|ASK/)
    await assert.rejects(Promise.all([to.call('ASKING'), to.client.eval(...args)]), /TRYAGAIN/)
  }

  return {
    flushScripts: () => Promise.all(nodes.map((node) => isSuccessful(node.call('SCRIPT', 'FLUSH')))),

    async restartPrimary() {
      const node = drawItem(await listNodesByRole('master'))!
      await node.server.kill()
      await node.server.start()
      await node.announcePort()
      await waitUntil('the node has rejoined the cluster', () => isUp(node))
    },

    /** The primary pauses its writes until the replica has them all. */
    async failOver() {
      const [node] = (await listNodesByRole('slave')) as [Node]
      const isPrimary = async () => (await node.getInfo('role')) === 'master'
      await waitUntil(
        'the failover has completed',
        async () => {
          if (await isLinked(node)) await isSuccessful(node.call('CLUSTER', 'FAILOVER'))
          return isSuccessful(waitUntil('the replica is a primary', isPrimary, 2000))
        },
        60_000,
      )
      await waitUntil('the old primary is a replica', async () => (await listNodesByRole('slave')).length === 1)
    },

    async moveSlot() {
      const shard = drawItem([...Array(shards).keys()])!
      const slot = keySlot(getShardTag(shard))
      const primaries = await listNodesByRole('master')
      const ownsSlot = await Promise.all(primaries.map((node) => isSlotOwner(node, slot)))
      const from = primaries[ownsSlot.indexOf(true)]!
      const to = drawItem(primaries.filter((node) => node !== from))!
      const [fromId, toId] = [await from.getId(), await to.getId()]
      await setSlot(to, slot, 'IMPORTING', fromId)
      await setSlot(from, slot, 'MIGRATING', toId)
      await waitUntil(
        'the slot has moved',
        async () => {
          await assertScriptRejected(shard, from, to)
          const keys: string[] = await from.call('CLUSTER', 'GETKEYSINSLOT', slot, 2000)
          if (keys.length > 0)
            await from.call('MIGRATE', '127.0.0.1', to.server.port, '', 0, 20_000, 'AUTH', password, 'KEYS', ...keys)
          return keys.length === 0
        },
        60_000,
      )
      for (const node of new Set([to, from, ...primaries])) await setSlot(node, slot, 'NODE', toId)
    },

    /** Sets each primary's `maxmemory` to its usage. Resolves to a test of whether all are below it again. */
    async limitMemory() {
      const primaries = await listNodesByRole('master')
      const getUsedMemory = async (node: Node) =>
        Number(await node.getInfo('used_memory')) - Number(await node.getInfo('mem_not_counted_for_evict'))
      for (const node of primaries) {
        // A primary without a shard would never free memory.
        if ((await node.call('DBSIZE')) > 0) await node.call('CONFIG', 'SET', 'maxmemory', await getUsedMemory(node))
      }
      const hasFreeMemory = async (node: Node) =>
        (await getUsedMemory(node)) < (Number(await node.getInfo('maxmemory')) || Infinity)
      return async () => (await Promise.all(primaries.map(hasFreeMemory))).every(Boolean)
    },

    removeMemoryLimit: () => Promise.all(nodes.map((node) => node.call('CONFIG', 'SET', 'maxmemory', 0))),

    async countTransactions() {
      const keyLists = await Promise.all(
        (await listNodesByRole('master')).map((node) => node.call('KEYS', `txyard:*:${storeFormat}:tx-*`)),
      )
      return keyLists.flat().length
    },

    async stop() {
      for (const { client } of nodes) client.disconnect()
      await extraRedis.stop()
    },
  }
}

export type Cluster = Awaited<ReturnType<typeof openCluster>>
