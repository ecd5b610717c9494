import { Validator } from '@seriousme/openapi-schema-validator'
import { expect, test } from 'vitest'
import { buildOpenApiDocument } from '../../../functions/http/openapi.ts'
import { routes } from '../../../functions/routes.ts'

const document = JSON.parse(JSON.stringify(buildOpenApiDocument()))

test('the document is valid OpenAPI 3.1', async () => {
  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true })
})

test('it has every route of the API, with the schemas that validate its requests', () => {
  for (const [operation, { method, path, handler }] of Object.entries(routes)) {
    if (handler !== 'console') expect(document.paths[path][method.toLowerCase()].operationId).toBe(operation)
  }
  const getRequestBody = (path: string, method: string) =>
    document.paths[path][method].requestBody.content['application/json']
  expect(getRequestBody('/v1/transactions', 'post').schema).toMatchObject({
    required: ['transactionType'],
    additionalProperties: false,
  })
  expect(getRequestBody('/v1/transactions/{id}/switches/{name}', 'put').schema.required).toEqual(['value'])
  expect(getRequestBody('/v1/transactions/{id}/skip', 'post').schema.required).toEqual(['note'])
})
