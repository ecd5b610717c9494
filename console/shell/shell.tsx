import {
  BarChartIcon,
  EnvelopeClosedIcon,
  ExclamationTriangleIcon,
  ExitIcon,
  LinkBreak2Icon,
  MoonIcon,
  PlusIcon,
  RowsIcon,
  SunIcon,
} from '@radix-ui/react-icons'
import { Badge, IconButton } from '@radix-ui/themes'
import type { ReactNode } from 'react'
import { Link, useLocation } from 'wouter'
import { useStats } from '../session.ts'
import { Brand } from './brand.tsx'
import { SearchBox } from './search-box.tsx'

interface ShellProps {
  dark: boolean
  onToggleAppearance: () => void
  onSignOut: () => void
  children: ReactNode
}

export function Shell({ dark, onToggleAppearance, onSignOut, children }: ShellProps): ReactNode {
  const { data: stats } = useStats()
  const appearance = dark ? 'Light appearance' : 'Dark appearance'
  return (
    <div className="shell">
      <Link href="/" className="shell-brand">
        <Brand />
      </Link>
      <header className="shell-top">
        <SearchBox />
        <IconButton
          variant="ghost"
          color="gray"
          aria-label={appearance}
          title={appearance}
          onClick={onToggleAppearance}
        >
          {dark ? <SunIcon /> : <MoonIcon />}
        </IconButton>
        <IconButton variant="ghost" color="gray" aria-label="Sign out" title="Sign out" onClick={onSignOut}>
          <ExitIcon />
        </IconButton>
      </header>
      <nav className="shell-nav">
        <NavLink href="/">
          <BarChartIcon /> Overview
        </NavLink>
        <NavLink href="/transactions">
          <RowsIcon /> Transactions
        </NavLink>
        <NavLink href="/stuck">
          <ExclamationTriangleIcon /> Stuck
          {!!stats?.counts.stuck && (
            <Badge color="amber" radius="full" ml="auto">
              {stats.counts.stuck.toLocaleString()}
            </Badge>
          )}
        </NavLink>
        <NavLink href="/failed-webhooks">
          <LinkBreak2Icon /> Failed webhooks
        </NavLink>
        <NavLink href="/unhandled-events">
          <EnvelopeClosedIcon /> Unhandled events
        </NavLink>
        {stats?.operatorStart && (
          <NavLink href="/start">
            <PlusIcon /> Start
          </NavLink>
        )}
      </nav>
      <main className="shell-main">{children}</main>
    </div>
  )
}

function NavLink({ href, children }: { href: string; children: ReactNode }): ReactNode {
  const [path] = useLocation()
  return (
    <Link href={href} aria-current={path === href || path.startsWith(`${href}/`) ? 'page' : undefined}>
      {children}
    </Link>
  )
}
