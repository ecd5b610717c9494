import { ArnFormat, Stack } from 'aws-cdk-lib'
import { Effect, PolicyDocument, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam'
import * as lambda from 'aws-cdk-lib/aws-lambda'
import { LogGroup, type LogGroupProps } from 'aws-cdk-lib/aws-logs'
import { Construct } from 'constructs'
import { entryPoint } from './bundling/bundles.ts'
import { suppressNagRules } from './nag-suppressions.ts'

type LambdaProps = Omit<lambda.FunctionProps, 'runtime' | 'handler'> & { functionName: string }

const interfaceActions = [
  'ec2:CreateNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:DeleteNetworkInterface',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
]

/** Builds the ARN from `name`, so that functions which invoke each other have no circular dependency. */
export function getFunctionArn(scope: Construct, name: string): string {
  return Stack.of(scope).formatArn({
    service: 'lambda',
    resource: 'function',
    resourceName: name,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  })
}

/** Creates a function with its own log group, and a role that allows its code only to write to that group. */
export function createLambda(parent: Construct, id: string, props: LambdaProps, logs: LogGroupProps): lambda.Function {
  if (props.functionName.length > 64) {
    throw new Error(
      `The function name ${props.functionName} exceeds Lambda's limit of 64 characters. Set a shorter \`name\``,
    )
  }
  const scope = new Construct(parent, id)
  const logGroup = new LogGroup(scope, 'Logs', logs)
  const statements = [
    new PolicyStatement({ actions: ['logs:CreateLogStream', 'logs:PutLogEvents'], resources: [logGroup.logGroupArn] }),
    ...(props.vpc ? createVpcStatements(getFunctionArn(scope, props.functionName)) : []),
  ]
  const role = new Role(scope, 'Role', {
    assumedBy: new ServicePrincipal('lambda.amazonaws.com'),
    inlinePolicies: { Run: new PolicyDocument({ statements }) },
  })
  suppressNagRules(role.node.defaultChild as Construct, {
    'IAM5[Resource::*]': "Lambda needs it to join a VPC. The function's own code is denied those actions.",
  })
  suppressNagRules(scope, {
    L1: 'The runtime is pinned to Node 26, the version that the bundles are built for and tested on.',
  })
  return new lambda.Function(scope, 'Function', {
    runtime: lambda.Runtime.NODEJS_26_X,
    architecture: lambda.Architecture.ARM_64,
    handler: entryPoint,
    loggingFormat: lambda.LoggingFormat.JSON,
    // The functions filter their own log lines, by `logLevel`.
    applicationLogLevelV2: lambda.ApplicationLogLevel.DEBUG,
    logGroup,
    role,
    ...props,
  })
}

/** Lambda manages network interfaces with the function's role. Only calls from the code carry the source ARN. */
function createVpcStatements(arn: string): PolicyStatement[] {
  const interfaceStatement = { actions: interfaceActions, resources: ['*'] }
  return [
    new PolicyStatement(interfaceStatement),
    new PolicyStatement({
      ...interfaceStatement,
      effect: Effect.DENY,
      conditions: { ArnEquals: { 'lambda:SourceFunctionArn': arn } },
    }),
  ]
}
