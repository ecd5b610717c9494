import { appendFileSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { basename, join, resolve } from 'node:path'

/**
 * Makes `directory` a package that contains the TypeScript blocks of the Markdown files `pages`. A block that starts with
 * a comment such as `// app.ts` begins that file, and the blocks after it continue it. Earlier blocks go to `<page>.ts`.
 */
export function extractCodeBlocks(pages: readonly string[], directory: string): void {
  symlinkSync(resolve('node_modules'), join(directory, 'node_modules'))
  writeFileSync(join(directory, 'package.json'), '{ "type": "module" }')
  for (const page of pages) {
    let fileName = `${basename(page, '.md')}.ts`
    for (const [, code] of readFileSync(page, 'utf8').matchAll(/^ *```(?:ts|typescript)\n(.*?)^ *```$/gms)) {
      fileName = /^\/\/ ([\w.-]+\.ts)\n/.exec(code!)?.[1] ?? fileName
      appendFileSync(join(directory, fileName), code!)
    }
  }
}
