import { useQuery, type UseQueryResult } from '@tanstack/react-query'
import { createContext, use } from 'react'
import { type ApiStats, type Client, createClient } from '../shared/client/index.ts'

/** Empty, or a REST API's stage such as `/prod`. */
const prefix = /^(.*?)\/console(?:\/|$)/.exec(location.pathname)?.[1] ?? ''

export const consolePath = `${prefix}/console`

export function createConsoleClient(apiKey: string): Client {
  return createClient({ url: location.origin + prefix, apiKey })
}

export const ClientContext = createContext<Client | null>(null)

export function useClient(): Client {
  return use(ClientContext)!
}

export function useStats(): UseQueryResult<ApiStats> {
  const client = useClient()
  return useQuery({ queryKey: ['stats'], queryFn: () => client.stats(), refetchInterval: 5000, staleTime: 2000 })
}
