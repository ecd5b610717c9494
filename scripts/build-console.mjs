import { readdir, readFile, rm, writeFile } from 'node:fs/promises'
import { basename, extname, join } from 'node:path'
import { build } from 'esbuild'

const root = join(import.meta.dirname, '..')
const outdir = join(root, 'dist/console')

await rm(outdir, { recursive: true, force: true })
const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: { console: 'console/main.tsx', icon: 'console/icon.svg' },
  entryNames: '[name]-[hash]',
  loader: { '.svg': 'copy' },
  outdir,
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  metafile: true,
  logLevel: 'warning',
})

// index.html refers to each asset by its extension, as {js}. The console function substitutes %BASE% and %NONCE%.
let page = await readFile(join(root, 'console/index.html'), 'utf8')
for (const output of Object.keys(metafile.outputs))
  page = page.replace(`{${extname(output).slice(1)}}`, basename(output))
await writeFile(join(outdir, 'index.html'), page)

// The bundle contains code from these packages, whose licences require their text to be distributed with it.
const packages = new Set(
  Object.keys(metafile.inputs).flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []),
)
let licences = ''
for (const packageDirectory of packages) {
  const { name, license } = JSON.parse(await readFile(join(root, packageDirectory, 'package.json'), 'utf8'))
  const file = (await readdir(join(root, packageDirectory))).find((each) => /^licen[cs]e/i.test(each))
  licences += `${name} (${license})\n\n${file ? await readFile(join(root, packageDirectory, file), 'utf8') : ''}\n\n`
}
await writeFile(join(outdir, 'licences.txt'), licences)
