import { randomBytes } from 'node:crypto'
import type { Stack } from './assembly.ts'

interface Version {
  SecretString: string
  CreatedDate: number
}

/** The template's secrets, with generated values that later deploys keep. */
export class SecretsManager {
  readonly #versions = new Map<string, Record<string, Version | undefined>>()

  deploy(stack: Stack) {
    for (const { ref, GenerateSecretString: generator } of stack.listResources('AWS::SecretsManager::Secret')) {
      if (this.#versions.has(ref)) continue
      const random = randomBytes((generator.PasswordLength ?? 32) / 2).toString('hex')
      const fields = generator.SecretStringTemplate && JSON.parse(generator.SecretStringTemplate)
      this.put(ref, fields ? JSON.stringify({ ...fields, [generator.GenerateStringKey]: random }) : random)
    }
  }

  /** As PutSecretValue: the previous value becomes AWSPREVIOUS. */
  put(arn: string, SecretString: string) {
    const AWSCURRENT = { SecretString, CreatedDate: Date.now() / 1000 }
    this.#versions.set(arn, { AWSCURRENT, AWSPREVIOUS: this.getVersion(arn) })
  }

  getVersion(arn: string, stage = 'AWSCURRENT') {
    return this.#versions.get(arn)?.[stage]
  }

  getValue(arn: string) {
    return this.getVersion(arn)!.SecretString
  }

  /** Every current value, or its password where it has one. */
  listPasswords(): string[] {
    const values = [...this.#versions.keys()].map((arn) => this.getValue(arn))
    return values.map((value) => (value.startsWith('{') ? JSON.parse(value).password : value))
  }

  /** Resolves a `{{resolve:secretsmanager:...}}` dynamic reference, as CloudFormation does. */
  resolve(reference: string): string {
    const [, arn, field] = /^\{\{resolve:secretsmanager:(.+):SecretString:(\w*)::\}\}$/.exec(reference)!
    return field ? JSON.parse(this.getValue(arn!))[field] : this.getValue(arn!)
  }
}
