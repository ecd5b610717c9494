import { RemovalPolicy } from 'aws-cdk-lib'
import { InstanceType } from 'aws-cdk-lib/aws-ec2'
import { RetentionDays } from 'aws-cdk-lib/aws-logs'
import type { NewPostgres, NewRedis } from './options.ts'

export interface Profile {
  /** Whether the stores survive the loss of a node or a zone. */
  readonly durable: boolean
  /** The removal policy of the stores, their secrets, and the network resources that they depend on. */
  readonly dataRemoval: RemovalPolicy
  readonly logs: { readonly retention: RetentionDays; readonly removalPolicy: RemovalPolicy }
  readonly natGateways: number
  readonly redis: Required<NewRedis>
  readonly postgres: Required<NewPostgres>
}

export const profiles = {
  production: {
    durable: true,
    // A first deploy that rolls back has stored nothing, so its stores are deleted.
    dataRemoval: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
    logs: { retention: RetentionDays.THREE_MONTHS, removalPolicy: RemovalPolicy.RETAIN },
    natGateways: 2,
    redis: { nodeType: 'cache.m7g.large', primaries: 1, replicas: 1 },
    postgres: { instanceType: new InstanceType('t4g.medium'), storageGb: 50, maxStorageGb: 1000 },
  },
  sandbox: {
    durable: false,
    dataRemoval: RemovalPolicy.DESTROY,
    logs: { retention: RetentionDays.ONE_WEEK, removalPolicy: RemovalPolicy.DESTROY },
    natGateways: 1,
    redis: { nodeType: 'cache.t4g.micro', primaries: 1, replicas: 0 },
    postgres: { instanceType: new InstanceType('t4g.micro'), storageGb: 20, maxStorageGb: 100 },
  },
} as const satisfies Record<string, Profile>

export type ProfileName = keyof typeof profiles
