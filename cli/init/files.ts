import { readFileSync } from 'node:fs'

export interface ProjectFormat {
  /** Whether package.json has `"type": "module"`. */
  isEsModule: boolean
  /** The name of the CDK entry point. */
  stackFile: string
}

function readTemplate(name: string): string {
  return readFileSync(new URL(`templates/${name}`, import.meta.url), 'utf8')
}

function formatJson(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`
}

/** Returns the content of each file of a new project except package.json, by file name. */
export function createProjectFiles({ isEsModule, stackFile }: ProjectFormat): Record<string, string> {
  return {
    'app.ts': readTemplate('app.ts'),
    'app.test.ts': readTemplate('app.test.ts'),
    [stackFile]: readTemplate('stack.ts'),
    'cdk.json': formatJson({ app: `node ${stackFile}` }),
    'tsconfig.json': formatJson({
      compilerOptions: {
        target: 'esnext',
        // In a CommonJS package, `nodenext` rejects the ES module syntax of app.ts, which the bundler accepts.
        module: isEsModule ? 'nodenext' : 'preserve',
        types: ['node'],
        strict: true,
        noEmit: true,
        allowImportingTsExtensions: true,
        erasableSyntaxOnly: true,
        verbatimModuleSyntax: true,
        skipLibCheck: true,
      },
      exclude: ['node_modules', 'cdk.out', '.txyard'],
    }),
    '.gitignore': 'node_modules/\ncdk.out/\n.txyard/\n',
  }
}
