// The CDK app that `synthesize` runs. Its context holds the construct's options as JSON.
import { App, Stack } from 'aws-cdk-lib'
import { Secret } from 'aws-cdk-lib/aws-secretsmanager'
import { Txyard } from '../../../infra/index.ts'
import type { StackOptions } from './assembly.ts'

const app = new App()
const stack = new Stack(app, 'Deployed')
const { secrets = {}, ...options }: StackOptions = JSON.parse(app.node.getContext('txyard'))

function createSecretOptions(kind: keyof typeof secrets) {
  return Object.fromEntries(
    Object.entries(secrets[kind] ?? {}).map(([owner, names]) => {
      const generated = names.map((name) => [name, new Secret(stack, `${owner}-${name}`, { secretName: name })])
      return [owner, { ...options[kind]?.[owner], secrets: Object.fromEntries(generated) }]
    }),
  )
}

new Txyard(stack, 'Txyard', {
  name: 'deployed',
  allowedWebhookHosts: ['127.0.0.1'],
  ...options,
  nodeGroups: { ...options.nodeGroups, ...createSecretOptions('nodeGroups') },
  webhooks: { ...options.webhooks, ...createSecretOptions('webhooks') },
})
