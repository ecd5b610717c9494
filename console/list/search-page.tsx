import { Code, Text } from '@radix-ui/themes'
import { useQuery } from '@tanstack/react-query'
import type { ReactNode } from 'react'
import { Redirect, useSearchParams } from 'wouter'
import { findTransactions } from '../../shared/operator/find.ts'
import { TextLink, getTransactionPath } from '../components/links.tsx'
import { EmptyState, Loading, Page, ErrorCallout } from '../components/page.tsx'
import { useClient } from '../session.ts'
import { TransactionTable } from './transaction-table.tsx'

/** Redirects to the transaction's page if there is exactly one match. */
export function SearchPage(): ReactNode {
  const client = useClient()
  const text = useSearchParams()[0].get('q') ?? ''
  const { data: rows, error } = useQuery({
    queryKey: ['search', text],
    queryFn: async () => (await findTransactions(client, text)).map((summary) => summary.metadata),
    gcTime: 0,
  })

  if (rows?.length === 1) return <Redirect to={getTransactionPath(rows[0]!.txId)} replace />
  return (
    <Page title="Search">
      <ErrorCallout error={error} />
      {!rows && !error && <Loading />}
      {rows?.length === 0 && (
        <div className="panel">
          <EmptyState>
            No transaction has the txId, externalId or reference <Code>{text}</Code>.
            <br />
            The whole id must match, letter case included. You can also{' '}
            <TextLink to="/transactions">filter by owner, type, status and time</TextLink>.
          </EmptyState>
        </div>
      )}
      {rows && rows.length > 1 && (
        <>
          <Text size="2" color="gray" className="wrap">
            {rows.length} transactions match <Code>{text}</Code>.
          </Text>
          <div className="panel">
            <TransactionTable rows={rows} />
          </div>
        </>
      )}
    </Page>
  )
}
