// Builds dist/: the compiled modules with their types, the console, and the templates of `txyard init`.
//
// package.json runs this as `postprepare` (after `npm ci`, and when installed from a git URL) and as `prepack`. It has no
// `prepare` script, because npm reports that as an unreviewed install script to everyone who installs the tarball.
import { execFileSync } from 'node:child_process'
import { chmodSync, cpSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { buildSync } from 'esbuild'

process.chdir(join(import.meta.dirname, '..'))

function runNode(...args) {
  execFileSync(process.execPath, args, { stdio: 'inherit' })
}

rmSync('dist', { recursive: true, force: true })
runNode('scripts/embed-sources.mjs')
runNode('node_modules/typescript/bin/tsc', '--noCheck')
// With its own copy of Zod, this rarely loaded module adds nothing to the chunks that a function's cold start parses.
buildSync({
  entryPoints: ['shared/operations/json-schema.ts'],
  outfile: 'dist/shared/operations/json-schema.js',
  bundle: true,
  format: 'esm',
  banner: { js: `/*! Includes Zod.\n${readFileSync('node_modules/zod/LICENSE', 'utf8')}*/` },
})
chmodSync('dist/cli/main.js', 0o755)
cpSync('cli/init/templates', 'dist/cli/init/templates', { recursive: true })
runNode('scripts/build-console.mjs')
