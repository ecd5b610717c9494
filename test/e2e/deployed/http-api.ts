// Routes requests by the template's routes, integrations and permissions, not by the catalog that they came from.
import type { Integration } from '../../../cli/aws/gateway.ts'
import { region, type Stack } from './assembly.ts'
import { canServiceInvoke } from './iam.ts'

/** Creates a router that returns the name of the function that API Gateway would invoke. */
export function createRouter(stack: Stack): (event: Parameters<Integration>[0]) => string {
  const integrations = stack.listResources('AWS::ApiGatewayV2::Integration')
  const routes = stack.listResources('AWS::ApiGatewayV2::Route').map(({ ApiId, RouteKey, Target }) => {
    const { IntegrationUri } = integrations.find(({ ref }) => Target === `integrations/${ref}`)
    const source = `arn:aws:execute-api:${region}:123456789012:${ApiId}/$default/${RouteKey.replace(' ', '')}`
    const pattern = RouteKey.replace(/[.$]/g, '\\$&')
      .replace(/\{\w+\+\}/g, '.+')
      .replace(/\{\w+\}/g, '[^/]+')
    return {
      key: RouteKey as string,
      pattern: new RegExp(`^${pattern}$`),
      name: IntegrationUri.split(':').at(-1) as string,
      permitted: canServiceInvoke(stack, 'apigateway.amazonaws.com', source, IntegrationUri),
    }
  })
  return ({ requestContext: { http } }) => {
    const route =
      routes.find(({ pattern }) => pattern.test(`${http.method} ${http.path}`)) ??
      routes.find(({ key }) => key === '$default')!
    if (!route.permitted) throw new Error(`API Gateway may not invoke ${route.name} for ${route.key}`)
    return route.name
  }
}
