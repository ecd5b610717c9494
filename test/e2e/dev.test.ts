import { startStack } from '../support/stack.ts'
import { registerEndToEndTests } from './suite.ts'

registerEndToEndTests('txyard dev', () => startStack({ app: 'test/e2e/app.ts' }))
