import * as z from 'zod/mini'
import { abortBody } from '../../shared/operations/schemas/abort.ts'
import { eventBody } from '../../shared/operations/schemas/event.ts'
import { keyBody } from '../../shared/operations/schemas/key.ts'
import { listQuery } from '../../shared/operations/schemas/list.ts'
import { pauseBody } from '../../shared/operations/schemas/pause.ts'
import { skipBody } from '../../shared/operations/schemas/skip.ts'
import { batchBody, startBody, startQuery } from '../../shared/operations/schemas/start.ts'
import { switchBody } from '../../shared/operations/schemas/switch.ts'
import { stateQuery, statusQuery, targetQuery } from '../../shared/operations/schemas/transaction.ts'
import { unhandledEventsQuery } from '../../shared/operations/schemas/unhandled-events.ts'
import { type Access, type Operation, routes } from '../routes.ts'
import { type ResponseSchemaName, responseSchemas } from './response-schemas.ts'

interface OperationDescription {
  summary: string
  query?: z.ZodMiniType
  body?: z.ZodMiniType
  response?: ResponseSchemaName
  /** The description of each success status. The default is a single 200. */
  statuses?: Record<number, string>
}

const controlOperation = { query: targetQuery, response: 'Summary' } as const

export const operations: Record<Exclude<Operation, 'consolePage' | 'consoleFile'>, OperationDescription> = {
  start: {
    summary: 'Start a transaction',
    query: startQuery,
    body: startBody,
    response: 'Summary',
    statuses: { 200: 'The transaction is final.', 202: 'The transaction is stored and not yet final.' },
  },
  startBatch: {
    summary: 'Start up to 1,000 transactions, each with an externalId',
    query: startQuery,
    body: batchBody,
    response: 'BatchResults',
    statuses: { 200: 'A summary or an error for each start, in order.' },
  },
  list: { summary: 'List transactions, newest first', query: listQuery, response: 'TransactionPage' },
  status: { summary: 'Read a summary, or wait for it', query: statusQuery, response: 'Summary' },
  state: { summary: 'Read the full state', query: stateQuery, response: 'State' },
  getSwitch: { summary: 'Read a switch; null when it is unset', query: targetQuery, response: 'Switch' },
  setSwitch: { summary: 'Set a switch', query: targetQuery, body: switchBody, response: 'SwitchResult' },
  sendEvent: { summary: 'Append an event to a queue', query: targetQuery, body: eventBody, response: 'EventResult' },
  cancel: { ...controlOperation, summary: 'Cancel a transaction and roll it back' },
  wake: { ...controlOperation, summary: 'Wake a sleeping transaction' },
  resume: { ...controlOperation, summary: 'Retry a stuck transaction with its attempts reset' },
  skip: { ...controlOperation, summary: 'Continue after a stuck step that was completed manually', body: skipBody },
  redeliver: { ...controlOperation, summary: 'Send the result webhook again' },
  abort: {
    ...controlOperation,
    summary: 'End a stuck or sleeping transaction and its unfinished children, without rollback',
    body: abortBody,
  },
  pause: { summary: 'Begin no further step of a pipeline or a resource', body: pauseBody, response: 'PauseResult' },
  unpause: { summary: 'End a pause', body: pauseBody, response: 'PauseResult' },
  webhookSecret: { summary: "Read the secret that signs this owner's webhooks", response: 'WebhookSecret' },
  createKey: {
    summary: 'Create a key',
    body: keyBody,
    response: 'NewKey',
    statuses: { 201: 'The new key. It is returned only once.' },
  },
  listKeys: { summary: 'List the stored keys', response: 'Keys' },
  revokeKey: { summary: 'Revoke a key', response: 'RevokedKey' },
  listUnhandledEvents: {
    summary: 'List provider events that no step has read, newest first',
    query: unhandledEventsQuery,
    response: 'UnhandledEventPage',
  },
  stats: { summary: 'Read counts, queue depths, lags and recent rates', response: 'Stats' },
  health: { summary: 'Check that requests can be served', response: 'Health' },
  openapi: { summary: 'Read this document' },
  providerWebhook: { summary: "Receive a provider's event, verified as its defineWebhook specifies" },
}

const accessDescriptions: Record<Access, string> = {
  none: 'Requires no key.',
  client: 'Requires a client key.',
  operator: 'Requires an operator key.',
  both: "Requires an operator key, or the owner's key where the pipeline allows it.",
}

function toJsonSchema(schema: z.ZodMiniType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: 'input' })
  return rest
}

function describeContent(response: ResponseSchemaName, type = 'application/json'): object {
  return { [type]: { schema: { $ref: `#/components/schemas/${response}` } } }
}

function describeParameters(path: string, query: z.ZodMiniType | undefined): object[] {
  const pathParameters = Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
    ...(name === 'id' && path.includes('/transactions/') && { description: 'A txId, or `external`.' }),
  }))
  const properties = Object.entries((query && toJsonSchema(query).properties) ?? {})
  return [...pathParameters, ...properties.map(([name, schema]) => ({ name, in: 'query', schema }))]
}

function describeOperation(operationId: Operation, operationDescription: OperationDescription): object {
  const { summary, query, body, response, statuses = { 200: 'Success.' } } = operationDescription
  const { path, access } = routes[operationId]
  const successResponses = Object.entries(statuses).map(([status, description]) => [
    status,
    { description, content: response && describeContent(response) },
  ])
  return {
    operationId,
    summary,
    description: accessDescriptions[access],
    security: access === 'none' ? [] : [{ key: [] }],
    parameters: describeParameters(path, query),
    requestBody: body && { required: true, content: { 'application/json': { schema: toJsonSchema(body) } } },
    responses: {
      ...Object.fromEntries(successResponses),
      default: { description: 'An error.', content: describeContent('Problem', 'application/problem+json') },
    },
  }
}

/** Builds the OpenAPI 3.1 document from the route table and the request schemas. */
export function buildOpenApiDocument(): object {
  const paths: Record<string, Record<string, object>> = {}
  for (const [operation, operationDescription] of Object.entries(operations) as [Operation, OperationDescription][]) {
    const { method, path } = routes[operation]
    paths[path] = { ...paths[path], [method.toLowerCase()]: describeOperation(operation, operationDescription) }
  }
  return {
    openapi: '3.1.0',
    info: { title: 'txyard', version: '1' },
    // Relative to /v1/openapi.json, so that it resolves under any stage or base path.
    servers: [{ url: '..' }],
    paths,
    webhooks: {
      result: {
        post: {
          summary: "A result or a progress report, sent to a start's webhook and signed as Standard Webhooks specifies",
          requestBody: { required: true, content: describeContent('WebhookEvent') },
          responses: { '2XX': { description: 'Delivered.' }, 410: { description: 'Stop sending it.' } },
        },
      },
    },
    components: {
      securitySchemes: { key: { type: 'http', scheme: 'bearer' } },
      schemas: Object.fromEntries(
        Object.entries(responseSchemas).map(([name, schema]) => [name, toJsonSchema(schema)]),
      ),
    },
  }
}
