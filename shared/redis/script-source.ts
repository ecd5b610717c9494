import { hash } from 'node:crypto'
import { constants } from '../model/constants.ts'
import { luaSources } from './lua.generated.ts'

type LuaPath = keyof typeof luaSources
type ScriptPath = Exclude<LuaPath, `includes/${string}`>

/** A file of lua/. With the suffix, the script loses its flag `allow-oom`, so that a full Redis refuses it. */
export type ScriptName = ScriptPath | `${ScriptPath}#deny-oom`

export interface Script {
  source: string
  sha: string
}

const scripts = new Map<ScriptName, Script>()

function toLuaLiteral(value: unknown): string {
  if (typeof value === 'string') return `'${value.replace(/[^\w ]/g, (each) => `\\${each.charCodeAt(0)}`)}'`
  if (typeof value !== 'object' || value === null) return String(value)
  const entries = Array.isArray(value)
    ? value.map(toLuaLiteral)
    : Object.entries(value).map(([key, each]) => `${key} = ${toLuaLiteral(each)}`)
  return `({ ${entries.join(', ')} })`
}

function insertConstants(source: string): string {
  return source.replace(/\bCONSTANTS\.(\w+)/g, (_, name: keyof typeof constants) => {
    if (!(name in constants)) throw new Error(`A script uses the undefined constant ${name}`)
    return toLuaLiteral(constants[name])
  })
}

/**
 * Redis has no `require`, so the modules that a script may need are put in front of it. As in Lua, each runs when it is
 * first required. Redis keeps nothing between calls, so a module that only a rare branch requires costs the rest nothing.
 */
function linkScript(name: ScriptName): string {
  const branches = new Map<string, string>()
  const resolveRequires = (source: string): string =>
    source.replace(/require\('([\w/-]+)'\)/g, (_, path: LuaPath) => {
      if (!branches.has(path)) {
        branches.set(path, '')
        branches.set(path, `if path == '${path}' then\n${resolveRequires(luaSources[path])}`)
      }
      return `modules['${path}']`
    })
  const [path, option] = name.split('#')
  const source = luaSources[path as ScriptPath]
  const bodyStart = source.indexOf('\n') + 1
  const body = resolveRequires(source.slice(bodyStart))
  return insertConstants(`${option ? '#!lua\n' : source.slice(0, bodyStart)}local modules = {}
local function run(path)
${[...branches.values()].join('else')}end
end
setmetatable(modules, { __index = function(_, path) modules[path] = run(path) return modules[path] end })
${body}`)
}

export function getScript(name: ScriptName): Script {
  return scripts.getOrInsertComputed(name, () => {
    const source = linkScript(name)
    return { source, sha: hash('sha1', source) }
  })
}

export function listScriptNames(): ScriptName[] {
  return Object.keys(luaSources).filter((path) => !path.startsWith('includes/')) as ScriptName[]
}
