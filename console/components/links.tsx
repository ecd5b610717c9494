import { Link as ThemeLink } from '@radix-ui/themes'
import type { ReactNode } from 'react'
import { Link } from 'wouter'

export function getTransactionPath(txId: string): string {
  return `/transactions/${txId}`
}

export function getListPath(filter: Record<string, string>): string {
  return `/transactions?${new URLSearchParams(filter)}`
}

export function abbreviateTxId(txId: string): string {
  return `${txId.slice(0, 9)}…${txId.slice(-6)}`
}

export function TextLink({ to, children }: { to: string; children: ReactNode }): ReactNode {
  return (
    <ThemeLink asChild>
      <Link href={to}>{children}</Link>
    </ThemeLink>
  )
}
