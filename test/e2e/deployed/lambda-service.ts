// Simulates Lambda: runs the template's functions, and starts an instance for each concurrent invocation.
import { region, type Stack } from './assembly.ts'
import { createAuthorizer } from './iam.ts'
import { type FunctionConfig, Instance, createLambdaError } from './instance.ts'

export interface Invocation {
  name: string
  event: unknown
  /** Runs the invocation on an instance. */
  run(): Promise<unknown>
}

export interface LambdaHooks {
  /** Intercepts every invocation. It may call `run` late, twice or never. */
  interceptInvocation?(invocation: Invocation): Promise<unknown>
  /** May change a function before it is deployed: a shorter timeout, or a store behind a proxy. */
  configure?(config: FunctionConfig): FunctionConfig
  onLine?(line: string, instance: Instance): void
}

interface DeployedFunction {
  config: FunctionConfig
  concurrency: number
  isAllowed(action: string, resource: string): boolean
}

export class LambdaService {
  readonly #hooks: LambdaHooks
  readonly #functions = new Map<string, DeployedFunction>()
  readonly #instances = new Set<Instance>()
  #stopped = false

  constructor(hooks: LambdaHooks) {
    this.#hooks = hooks
  }

  /** As on AWS, an instance of the previous code finishes its invocation and receives no more. */
  deploy(stack: Stack, resolveEnvironment: (template: Record<string, string>) => Record<string, string>) {
    this.#functions.clear()
    for (const lambda of stack.listResources('AWS::Lambda::Function')) {
      const name: string = lambda.FunctionName
      const directory = stack.getAssetDirectory(lambda.Code)
      const config = {
        name,
        directory,
        timeoutMs: lambda.Timeout * 1000,
        memoryMb: lambda.MemorySize,
        environment: {
          ...resolveEnvironment(lambda.Environment?.Variables ?? {}),
          _HANDLER: lambda.Handler,
          LAMBDA_TASK_ROOT: directory,
          AWS_LAMBDA_FUNCTION_NAME: name,
          AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(lambda.MemorySize),
          AWS_REGION: region,
          // The AWS endpoint identifies the caller's role by this access key id.
          AWS_ACCESS_KEY_ID: name,
          AWS_SECRET_ACCESS_KEY: 'test',
          AWS_EC2_METADATA_DISABLED: 'true',
        },
      }
      this.#functions.set(name, {
        config: this.#hooks.configure?.(config) ?? config,
        concurrency: lambda.ReservedConcurrentExecutions ?? Infinity,
        isAllowed: createAuthorizer(stack, lambda),
      })
    }
    for (const instance of this.listInstances()) if (!instance.busy) instance.kill()
  }

  has(name: string) {
    return this.#functions.has(name)
  }

  isAllowed(name: string, action: string, resource: string) {
    return this.#functions.get(name)?.isAllowed(action, resource) ?? false
  }

  listInstances(name?: string) {
    return [...this.#instances].filter((each) => each.alive && (name === undefined || each.config.name === name))
  }

  invoke(name: string, event: unknown) {
    const invocation = { name, event, run: () => this.#run(name, event) }
    return this.#hooks.interceptInvocation ? this.#hooks.interceptInvocation(invocation) : invocation.run()
  }

  async stop() {
    this.#stopped = true
    const all = [...this.#instances]
    for (const instance of all) instance.kill()
    await Promise.all(all.map((instance) => instance.exited))
  }

  async #run(name: string, event: unknown) {
    const deployed = this.#functions.get(name)
    if (!deployed || this.#stopped) throw createLambdaError('ResourceNotFoundException', `Function not found: ${name}`)
    const all = this.listInstances(name)
    if (all.filter((each) => each.busy).length >= deployed.concurrency) {
      throw createLambdaError('TooManyRequestsException', `${name} was throttled`)
    }
    const warm = all.find((each) => !each.busy && each.config === deployed.config)
    return (warm ?? this.#start(deployed.config)).invoke(event)
  }

  #start(config: FunctionConfig) {
    const instance: Instance = new Instance(config, (line) => this.#hooks.onLine?.(line, instance))
    this.#instances.add(instance)
    void instance.exited.then(() => this.#instances.delete(instance))
    return instance
  }
}
