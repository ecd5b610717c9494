// validate-write.ts imports this module on demand, and scripts/build.mjs bundles it.
export { fromJSONSchema } from 'zod'
