// `npm run test:localstack`: the end-to-end suite, against LocalStack.
import { requireDocker, runOrExit } from './docker.ts'

requireDocker()
runOrExit(process.execPath, 'scripts/build.mjs')
runOrExit(process.execPath, 'node_modules/vitest/vitest.mjs', 'run', '--config', 'localstack/vitest.config.ts')
