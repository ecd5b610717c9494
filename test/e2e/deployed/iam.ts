// Evaluates a call as IAM would, from the policies in the template.
import { getAttributePlaceholder, getLambdaArn, type Stack } from './assembly.ts'

interface Statement {
  Effect: 'Allow' | 'Deny'
  Action: string | string[]
  Resource: string | string[]
  Condition?: { ArnEquals?: Record<string, string> }
}

export function matchesPattern(patterns: string | string[], value: string) {
  return [patterns].flat().some((pattern) => {
    const source = pattern
      .replace(/[.+^${}()|[\]\\]/g, '\\$&')
      .replaceAll('*', '.*')
      .replaceAll('?', '.')
    return new RegExp(`^${source}$`).test(value)
  })
}

/** Creates a predicate that tests whether the code of `lambda` may perform an action on a resource. */
export function createAuthorizer(stack: Stack, lambda: { FunctionName: string; Role: string }) {
  const role = stack
    .listResources('AWS::IAM::Role')
    .find(({ id }) => getAttributePlaceholder(id, 'Arn') === lambda.Role)
  const attached = stack.listResources('AWS::IAM::Policy').filter((policy) => policy.Roles.includes(role.ref))
  const statements: Statement[] = [...(role.Policies ?? []), ...attached].flatMap((p) => p.PolicyDocument.Statement)

  function isConditionMet({ Condition }: Statement) {
    if (!Condition) return true
    const source = Condition.ArnEquals?.['lambda:SourceFunctionArn']
    if (!source) throw new Error(`Unsupported IAM condition: ${JSON.stringify(Condition)}`)
    return source === getLambdaArn(lambda.FunctionName)
  }

  return (action: string, resource: string) => {
    const effects = statements
      .filter(
        (each) =>
          matchesPattern(each.Action, action) && matchesPattern(each.Resource, resource) && isConditionMet(each),
      )
      .map((each) => each.Effect)
    return effects.includes('Allow') && !effects.includes('Deny')
  }
}

/** Whether a function's own policy lets a service invoke it on behalf of `source`. */
export function canServiceInvoke(stack: Stack, service: string, source: string, functionArn: string) {
  return stack
    .listResources('AWS::Lambda::Permission')
    .some(
      (each) =>
        each.Principal === service && each.FunctionName === functionArn && matchesPattern(each.SourceArn, source),
    )
}
