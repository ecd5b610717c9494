// `npm run localstack [-- APP]`: starts the containers and deploys an app to them, the example by default.
import { deployApp } from './deploy-app.ts'
import { requireDocker, runOrExit } from './docker.ts'

const compose = ['compose', '--file', 'localstack/compose.yaml']

requireDocker()
runOrExit(process.execPath, 'scripts/build.mjs')
runOrExit('docker', ...compose, 'up', '--detach', '--wait')
console.log('Deploying to LocalStack, which takes a few minutes')
const { url, operatorKey } = await deployApp(process.argv[2] ?? 'examples/app.ts')
console.log(`URL           ${url}\nOperator key  ${operatorKey}\nTo stop it    docker ${compose.join(' ')} down`)
