// The CDK app of cdk.json. It deploys the example app; `-c profile=sandbox` selects the low-cost profile.
import { App, Stack } from 'aws-cdk-lib'
import { Txyard } from './index.ts'

const app = new App()
new Txyard(new Stack(app, 'TxyardExample'), 'Txyard', {
  app: 'examples/app.ts',
  name: 'txyard-example',
  profile: app.node.tryGetContext('profile'),
})
