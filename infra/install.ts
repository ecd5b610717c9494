import { CustomResource, Duration } from 'aws-cdk-lib'
import { PolicyStatement } from 'aws-cdk-lib/aws-iam'
import type { LogGroupProps } from 'aws-cdk-lib/aws-logs'
import { Construct } from 'constructs'
import { getFunctionName, sweeperSchedule } from '../functions/catalog.ts'
import { createBundle, getBuildDirectory } from './bundling/bundles.ts'
import type { Functions } from './functions.ts'
import type { InstallProperties } from './installer.ts'
import { createLambda } from './lambda.ts'
import type { Store } from './stores/store.ts'

interface InstallProps {
  prefix: string
  functions: Functions
  stores: readonly Store[]
  logs: LogGroupProps
}

/** Creates the custom resource that invokes the sweeper's install, last in each deploy or rollback that changes it. */
export function createInstallResource(parent: Construct, { prefix, functions, stores, logs }: InstallProps): void {
  const scope = new Construct(parent, 'Install')
  const sweeper = functions.get(sweeperSchedule.functionId)
  const installer = createLambda(
    scope,
    'Installer',
    {
      functionName: getFunctionName(prefix, 'installer'),
      code: createBundle(getBuildDirectory(scope, 'installer'), `export { handler } from './infra/installer.js'`).code,
      timeout: Duration.minutes(15),
      memorySize: 256,
      initialPolicy: [new PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [sweeper.functionArn] })],
    },
    logs,
  )
  const install: InstallProperties = { Sweeper: sweeper.functionName, Release: functions.release }
  const resource = new CustomResource(scope, 'Release', {
    resourceType: 'Custom::TxyardInstall',
    serviceToken: installer.functionArn,
    serviceTimeout: Duration.minutes(20),
    // `Stores` is included so that replacing a store also triggers an install.
    properties: { ...install, Stores: stores.map((store) => store.environment) },
  })
  resource.node.addDependency(functions, ...stores.map((store) => store.resources))
}
