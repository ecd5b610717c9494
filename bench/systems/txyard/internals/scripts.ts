import { getScript, listScriptNames } from '../../../../dist/shared/redis/script-source.js'

/** Returns every Lua script, with the source that the engine sends to Redis. */
export function listScripts(): { name: string; source: string }[] {
  return listScriptNames().map((name) => ({ name, source: getScript(name).source }))
}
