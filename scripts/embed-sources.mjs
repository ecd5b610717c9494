// Writes the Lua and SQL files into modules, so that a bundler includes them with the code that runs them.
import { globSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

process.chdir(join(import.meta.dirname, '..'))

/** Each file is keyed by its path without `directory` and its extension. Comment lines and indentation are dropped. */
function embedFiles(directory, pattern, outputFile, exportName) {
  const sources = globSync(pattern, { cwd: directory })
    .toSorted()
    .map((file) => [
      file.replace(/\.\w+$/, '').replaceAll('\\', '/'),
      readFileSync(join(directory, file), 'utf8').replace(/^ *(--.*\n)?/gm, ''),
    ])
  writeFileSync(outputFile, `export const ${exportName} = ${JSON.stringify(Object.fromEntries(sources), null, 2)}\n`)
}

embedFiles('lua', '**/*.lua', 'shared/redis/lua.generated.ts', 'luaSources')
embedFiles('shared/postgres', '**/*.sql', 'shared/postgres/sql.generated.ts', 'sqlSources')
embedFiles('shared/migrations/format-1', '*.{lua,sql}', 'shared/migrations/format-1/sources.generated.ts', 'sources')
