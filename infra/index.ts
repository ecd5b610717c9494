export type {
  ApiOptions,
  AppFunctionOptions,
  BundlingOptions,
  ExistingPostgres,
  ExistingRedis,
  NewPostgres,
  NewRedis,
  TxyardProps,
} from './options.ts'
export type { ProfileName } from './profiles.ts'
export { Txyard } from './txyard.ts'
