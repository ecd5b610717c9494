import { Theme } from '@radix-ui/themes'
import { QueryCache, QueryClient, QueryClientProvider } from '@tanstack/react-query'
import { type ReactNode, useState } from 'react'
import { Route, Router, Switch } from 'wouter'
import { ApiError } from '../shared/client/index.ts'
import { UnhandledEventsPage } from './events/unhandled-events-page.tsx'
import { ListPage } from './list/list-page.tsx'
import { SearchPage } from './list/search-page.tsx'
import { OverviewPage } from './overview/overview-page.tsx'
import { EmptyState, Page } from './components/page.tsx'
import { ClientContext, createConsoleClient, consolePath } from './session.ts'
import { useAppearance } from './shell/appearance.ts'
import { Shell } from './shell/shell.tsx'
import { SignIn } from './shell/sign-in.tsx'
import { StartPage } from './start/start-page.tsx'
import { TransactionPage } from './transaction/transaction-page.tsx'

const apiKeyStorageKey = 'txyard.operatorKey'

export function App(): ReactNode {
  const [appearance, toggleAppearance] = useAppearance()
  const [apiKey, setApiKey] = useState(() => sessionStorage.getItem(apiKeyStorageKey))

  function signIn(key: string): void {
    sessionStorage.setItem(apiKeyStorageKey, key)
    setApiKey(key)
  }
  function signOut(): void {
    sessionStorage.removeItem(apiKeyStorageKey)
    setApiKey(null)
  }

  return (
    <Theme appearance={appearance} accentColor="indigo" grayColor="slate" panelBackground="solid">
      {apiKey === null ? (
        <SignIn onSignIn={signIn} />
      ) : (
        <Session apiKey={apiKey} onUnauthorized={signOut}>
          <Shell dark={appearance === 'dark'} onToggleAppearance={toggleAppearance} onSignOut={signOut}>
            <Pages />
          </Shell>
        </Session>
      )}
    </Theme>
  )
}

/** Owns the query cache of one API key, so that signing out discards it. */
function Session(props: { apiKey: string; onUnauthorized: () => void; children: ReactNode }): ReactNode {
  const [client] = useState(() => createConsoleClient(props.apiKey))
  const [queryClient] = useState(
    () =>
      new QueryClient({
        // The client has its own retries, and a local stack is reachable even if the browser reports being offline.
        defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
        queryCache: new QueryCache({
          onError(error) {
            if (error instanceof ApiError && error.status === 401) props.onUnauthorized()
          },
        }),
      }),
  )
  return (
    <ClientContext value={client}>
      <QueryClientProvider client={queryClient}>
        <Router base={consolePath}>{props.children}</Router>
      </QueryClientProvider>
    </ClientContext>
  )
}

function Pages(): ReactNode {
  return (
    <Switch>
      <Route path="/" component={OverviewPage} />
      <Route path="/transactions">
        <ListPage key="all" title="Transactions" emptyMessage="No transaction has been started." />
      </Route>
      <Route path="/stuck">
        <ListPage key="stuck" title="Stuck" action="resume" emptyMessage="No transaction is stuck." />
      </Route>
      <Route path="/failed-webhooks">
        <ListPage key="webhooks" title="Failed webhooks" action="redeliver" emptyMessage="No webhook has failed." />
      </Route>
      <Route path="/transactions/:txId">{({ txId }) => <TransactionPage key={txId} txId={txId} />}</Route>
      <Route path="/unhandled-events" component={UnhandledEventsPage} />
      <Route path="/search" component={SearchPage} />
      <Route path="/start" component={StartPage} />
      <Route>
        <Page title="Not found">
          <EmptyState>The console has no such page.</EmptyState>
        </Page>
      </Route>
    </Switch>
  )
}
