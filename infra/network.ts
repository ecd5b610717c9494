import { CfnResource } from 'aws-cdk-lib'
import * as ec2 from 'aws-cdk-lib/aws-ec2'
import { LogGroup } from 'aws-cdk-lib/aws-logs'
import type { Construct, IConstruct } from 'constructs'
import type { TxyardProps } from './options.ts'
import type { Profile } from './profiles.ts'

export interface Network {
  readonly vpc: ec2.IVpc
  readonly functionSubnets: ec2.SubnetSelection
  readonly storeSubnets: ec2.SubnetSelection
}

export function resolveNetwork(scope: Construct, props: TxyardProps, profile: Profile): Network | undefined {
  if (props.vpc === 'none') return undefined
  const vpc = props.vpc ?? createVpc(scope, profile)
  const functionSubnets = props.functionSubnets ?? { subnetType: ec2.SubnetType.PRIVATE_WITH_EGRESS }
  const isolated = vpc.isolatedSubnets.length > 0 ? { subnetType: ec2.SubnetType.PRIVATE_ISOLATED } : undefined
  return { vpc, functionSubnets, storeSubnets: props.storeSubnets ?? isolated ?? functionSubnets }
}

function createVpc(scope: Construct, profile: Profile): ec2.Vpc {
  const vpc = new ec2.Vpc(scope, 'Vpc', {
    maxAzs: 2,
    natGateways: profile.natGateways,
    // No resource uses the default security group, and removing its rules requires a custom resource.
    restrictDefaultSecurityGroup: false,
    subnetConfiguration: [
      { name: 'Nat', subnetType: ec2.SubnetType.PUBLIC, cidrMask: 24, mapPublicIpOnLaunch: false },
      { name: 'Functions', subnetType: ec2.SubnetType.PRIVATE_WITH_EGRESS, cidrMask: 20 },
      { name: 'Stores', subnetType: ec2.SubnetType.PRIVATE_ISOLATED, cidrMask: 22 },
    ],
  })
  vpc.addFlowLog('Rejected', {
    trafficType: ec2.FlowLogTrafficType.REJECT,
    destination: ec2.FlowLogDestination.toCloudWatchLogs(new LogGroup(scope, 'FlowLogs', profile.logs)),
  })
  for (const construct of [vpc, ...vpc.isolatedSubnets]) applyDataRemovalPolicy(construct, profile)
  return vpc
}

/** Retains `construct` with the stores. AWS cannot delete a resource that a retained store uses. */
export function applyDataRemovalPolicy(construct: IConstruct, profile: Profile): void {
  const resource = CfnResource.isCfnResource(construct) ? construct : (construct.node.defaultChild as CfnResource)
  resource.applyRemovalPolicy(profile.dataRemoval)
}
