import { type ISecurityGroup, SecurityGroup } from 'aws-cdk-lib/aws-ec2'
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager'
import type { Construct, IConstruct } from 'constructs'
import { applyDataRemovalPolicy, type Network } from '../network.ts'
import type { Profile } from '../profiles.ts'

/** The connection details of Redis or Postgres, whether or not this stack created it. */
export interface Store {
  /** Contains no credentials. */
  readonly environment: Readonly<Record<string, string>>
  readonly secret: ISecret | undefined
  readonly securityGroup: ISecurityGroup | undefined
  readonly port: number
  /** The resources that must exist before the store accepts connections. */
  readonly resources: IConstruct
}

/** Returns `network`, or throws if the store named by `option` cannot be created in it. */
export function requireStoreNetwork(network: Network | undefined, option: string): Network {
  if (!network) throw new Error(`With vpc: 'none' no store can be created, so ${option} needs a host`)
  if (new Set(network.vpc.selectSubnets(network.storeSubnets).availabilityZones).size < 2) {
    throw new Error('storeSubnets must span two availability zones or more')
  }
  return network
}

/** Creates a security group with no ingress or egress rules. */
export function createStoreSecurityGroup(
  scope: Construct,
  id: string,
  { vpc }: Network,
  profile: Profile,
): SecurityGroup {
  const group = new SecurityGroup(scope, id, { vpc, allowAllOutbound: false })
  applyDataRemovalPolicy(group, profile)
  return group
}
