import { useState, useSyncExternalStore } from 'react'

type Appearance = 'light' | 'dark'

const storageKey = 'txyard.appearance'
const prefersDark = matchMedia('(prefers-color-scheme: dark)')

function subscribe(listener: () => void): () => void {
  prefersDark.addEventListener('change', listener)
  return () => prefersDark.removeEventListener('change', listener)
}

/** Returns the appearance, which follows the system until the user selects one, and a function that toggles it. */
export function useAppearance(): [Appearance, () => void] {
  const systemAppearance = useSyncExternalStore(subscribe, () => (prefersDark.matches ? 'dark' : 'light'))
  const [storedAppearance, setStoredAppearance] = useState(() => localStorage.getItem(storageKey))
  const appearance = (storedAppearance ?? systemAppearance) === 'dark' ? 'dark' : 'light'
  function toggleAppearance(): void {
    const nextAppearance = appearance === 'dark' ? 'light' : 'dark'
    localStorage.setItem(storageKey, nextAppearance)
    setStoredAppearance(nextAppearance)
  }
  return [appearance, toggleAppearance]
}
