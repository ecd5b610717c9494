import type { ReactNode } from 'react'

/** The favicon's URL, which the server writes into the page. */
const iconUrl = document.querySelector<HTMLLinkElement>('link[rel=icon]')?.href

export function Brand(): ReactNode {
  return (
    <span className="brand">
      <img src={iconUrl} alt="" width="26" height="26" />
      txyard
    </span>
  )
}
