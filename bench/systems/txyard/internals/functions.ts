// The function catalog, and the local emulation of Lambda and API Gateway that `txyard dev` uses.
export { loadFunction } from '../../../../dist/cli/aws/functions.js'
export { createGatewayListener, type Integration } from '../../../../dist/cli/aws/gateway.js'
export { createInvokeListener, type LambdaFunction } from '../../../../dist/cli/aws/lambda.js'
export {
  getFunctionName,
  getRouteFunctionId,
  type HandlerName,
  handlers,
  listFunctions,
  sweeperSchedule,
} from '../../../../dist/functions/catalog.js'
