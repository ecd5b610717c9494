import type { RemovalPolicy } from 'aws-cdk-lib'
import { type IGrantable, PolicyStatement } from 'aws-cdk-lib/aws-iam'
import { type ISecret, Secret } from 'aws-cdk-lib/aws-secretsmanager'
import type { Construct } from 'constructs'
import { suppressNagRules } from './nag-suppressions.ts'

interface GeneratedSecretProps {
  description: string
  removalPolicy: RemovalPolicy
  /** Makes the secret JSON, `{ username, password }`. */
  username?: string
}

/**
 * The value is alphanumeric, so ElastiCache, RDS, URLs and headers accept it unescaped. Any change to
 * `generateSecretString` makes CloudFormation generate a new value in every existing deployment.
 */
export function generateSecret(scope: Construct, id: string, { username, ...props }: GeneratedSecretProps): Secret {
  const json = username && { secretStringTemplate: JSON.stringify({ username }), generateStringKey: 'password' }
  const secret = new Secret(scope, id, {
    ...props,
    generateSecretString: { passwordLength: 48, excludePunctuation: true, ...json },
  })
  suppressNagRules(secret, {
    SMG4: 'Clients of the old value must be given the new one, so an operator rotates it manually.',
  })
  return secret
}

/** A secret imported by name has only a partial ARN, which Secrets Manager can mistake for a complete ARN. */
export function getSecretId(secret: ISecret): string {
  return secret.secretFullArn ?? secret.secretName
}

/** The CDK's own grant also edits the key's policy, which creates a dependency cycle across stacks. */
export function grantSecret(secret: ISecret, { grantPrincipal: role }: IGrantable): void {
  const arn = secret.secretFullArn ?? `${secret.secretArn}-??????`
  role.addToPrincipalPolicy(new PolicyStatement({ actions: ['secretsmanager:GetSecretValue'], resources: [arn] }))
  if (!secret.encryptionKey) return
  role.addToPrincipalPolicy(
    new PolicyStatement({
      actions: ['kms:Decrypt'],
      resources: [secret.encryptionKey.keyArn],
      conditions: { StringLike: { 'kms:ViaService': 'secretsmanager.*.amazonaws.com' } },
    }),
  )
}
