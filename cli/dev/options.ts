export interface DevOptions {
  app?: string
  port?: number
  dataDir: string
  /** Each is `OWNER=KEY`. */
  key?: string[]
  operatorKey?: string
  quiet?: boolean
}

export const defaultPort = 4747
