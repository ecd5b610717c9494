import { App, Stack } from 'aws-cdk-lib'
import { Txyard } from 'txyard/cdk'

const app = new App()

// The options, and what each profile costs, are in node_modules/txyard/docs/deployment.md.
new Txyard(new Stack(app, 'Transactions'), 'Txyard', {
  app: 'app.ts',
  // `cdk deploy -c profile=sandbox` is cheap, and can lose transactions.
  profile: app.node.tryGetContext('profile') ?? 'production',
})
