import { CommandError } from './exit.ts'
import { print, printJson, printTable, printWarning } from './output.ts'
import type { Stack, StackOptions } from './stack.ts'

export async function createKey(
  { client }: Stack,
  { owner, operator, name, json }: StackOptions & { operator?: boolean; name?: string },
): Promise<void> {
  if (owner === undefined && !operator)
    throw new CommandError('usage', 'Specify --owner for a client key, or --operator')
  const created = await client.createKey(owner === undefined ? { operator: true, name } : { owner, name })
  if (json) return printJson(created)
  // Only the key goes to stdout, so that a script can capture it.
  printWarning(
    `Created ${owner === undefined ? 'an operator key' : `a client key for ${owner}`}, with id ${created.id}. It is shown only once:`,
  )
  print(created.key)
}

export async function listKeys({ client }: Stack, { json }: StackOptions): Promise<void> {
  const keys = await client.listKeys()
  if (json) return keys.forEach(printJson)
  if (keys.length === 0) printWarning('No key has been created.')
  printTable(
    ['ID', 'KIND', 'OWNER', 'NAME', 'CREATED'],
    keys.map(({ id, owner, name, createdTime }) => [
      id,
      owner === null ? 'operator' : 'client',
      owner ?? '-',
      name,
      createdTime,
    ]),
  )
}

export async function revokeKey({ client }: Stack, { json }: StackOptions, id: string): Promise<void> {
  await client.revokeKey(id)
  if (json) printJson({ id, revoked: true })
  else print(`Revoked ${id}. It stops working within a few seconds.`)
}
