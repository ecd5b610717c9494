import { decodePlan, type Plan } from '../interpreter/plan.ts'
import { readPlanText } from '../redis/scripts/admin.ts'
import type { Engine } from './engine.ts'

/** A plan's id is the digest of its text, so a cached plan is never out of date. */
const plans = new Map<string, Plan>()

export function getCachedPlan(id: string): Plan | undefined {
  return plans.get(id)
}

export async function readPlan(engine: Engine, shard: number, id: string): Promise<Plan> {
  if (plans.has(id)) return plans.get(id)!
  const text = await readPlanText(engine.store, shard, id)
  if (text === undefined) throw new Error(`Redis has lost the plan ${id} on shard ${shard}; run \`txyard restore\``)
  return plans.getOrInsertComputed(id, () => decodePlan(text))
}
