import '@radix-ui/themes/styles.css'
import './styles/shell.css'
import './styles/components.css'
import './styles/timeline.css'
import './styles/events.css'
import { createRoot } from 'react-dom/client'
import { App } from './app.tsx'

// Radix's dialog locks scrolling with a style element and reads its CSP nonce from this global.
Object.assign(globalThis, { __webpack_nonce__: document.querySelector<HTMLElement>('[nonce]')?.nonce })

createRoot(document.getElementById('root')!).render(<App />)
