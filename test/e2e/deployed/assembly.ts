// Runs `cdk synth`, and resolves its template as CloudFormation would.
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import type { TxyardProps } from '../../../infra/index.ts'
import { getAppArguments, runCdk } from '../../../localstack/cdk.ts'
import { startServer } from './listen.ts'

/** The options that are JSON, and the names of secrets to generate for node groups and webhooks. */
export interface StackOptions extends TxyardProps {
  secrets?: Partial<Record<'nodeGroups' | 'webhooks', Record<string, string[]>>>
}

export interface Resource {
  Type: string
  Properties: any
  DependsOn?: string[]
}

export interface Assembly {
  directory: string
  template: { Resources: Record<string, Resource>; Outputs: Record<string, { Value: unknown }> }
}

export function readAssembly(directory: string, stack: string): Assembly {
  return { directory, template: JSON.parse(readFileSync(join(directory, `${stack}.template.json`), 'utf8')) }
}

/** The CLI requests the account from STS, and continues without one when the loopback server responds with 403. */
export async function runCdkSynth(file: string, directory: string, context: Record<string, string>) {
  const sts = await startServer(createServer((_, response) => response.writeHead(403).end()))
  try {
    await runCdk(['synth', '--quiet', ...getAppArguments(file, directory, context)], sts.url)
  } finally {
    sts.close()
  }
}

/** The package must have been built. */
export async function synthesize(options: StackOptions, directory: string) {
  await runCdkSynth('test/e2e/deployed/stack.ts', directory, { txyard: JSON.stringify(options) })
  return readAssembly(directory, 'Deployed')
}

export const region = 'us-east-1'
const account = '123456789012'

const pseudoParameters: Record<string, string> = {
  'AWS::Partition': 'aws',
  'AWS::Region': region,
  'AWS::AccountId': account,
  'AWS::URLSuffix': 'invalid',
}

export function getLambdaArn(name: string) {
  return `arn:aws:lambda:${region}:${account}:function:${name}`
}

/** A template whose references are resolved to simulated AWS values. */
export class Stack {
  readonly assembly: Assembly

  constructor(assembly: Assembly) {
    this.assembly = assembly
  }

  /** Each resource of a type: its properties, with its logical id as `id` and the value of a Ref to it as `ref`. */
  listResources(type: string): any[] {
    return Object.entries(this.assembly.template.Resources)
      .filter(([, resource]) => resource.Type === type)
      .map(([id, { Properties }]) => ({ ...this.#resolve(Properties), id, ref: this.#resolveRef(id) }))
  }

  getResource(type: string) {
    const [resource, ...others] = this.listResources(type)
    if (!resource || others.length > 0) throw new Error(`Expected exactly one ${type} in the template`)
    return resource
  }

  getOutput(name: string): string {
    return this.#resolve(this.assembly.template.Outputs[name]!.Value)
  }

  /** The directory that a function's `Code` was zipped from. */
  getAssetDirectory(code: { S3Key: string }) {
    return join(this.assembly.directory, `asset.${code.S3Key.replace(/\.zip$/, '')}`)
  }

  #resolve(value: any): any {
    if (Array.isArray(value)) return value.map((each) => this.#resolve(each))
    if (typeof value !== 'object' || value === null) return value
    if ('Ref' in value) return pseudoParameters[value.Ref] ?? this.#resolveRef(value.Ref)
    if ('Fn::Join' in value) return this.#resolve(value['Fn::Join'][1]).join(value['Fn::Join'][0])
    if ('Fn::GetAtt' in value) return this.#resolveAttribute(value['Fn::GetAtt'][0], value['Fn::GetAtt'][1])
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, this.#resolve(each)]))
  }

  #resolveRef(id: string): string {
    const { Type, Properties } = this.assembly.template.Resources[id]!
    if (Type === 'AWS::Lambda::Function') return Properties.FunctionName
    if (Type !== 'AWS::SecretsManager::Secret') return id
    return `arn:aws:secretsmanager:${region}:${account}:secret:${Properties.Name ?? id}-a1b2c3`
  }

  #resolveAttribute(id: string, name: string) {
    const isFunction = this.assembly.template.Resources[id]!.Type === 'AWS::Lambda::Function'
    return isFunction ? getLambdaArn(this.#resolveRef(id)) : getAttributePlaceholder(id, name)
  }
}

/** Returns the simulated value of `Fn::GetAtt`. As a host name it can never resolve. */
export function getAttributePlaceholder(id: string, name: string) {
  return `${id}.${name}.invalid`
}
