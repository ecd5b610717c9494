/** Exits the process on a signal or a fatal error, after running the deferred cleanups in reverse order. */
export class Shutdown {
  readonly #cleanups = new AsyncDisposableStack()
  #exiting: Promise<never> | undefined

  constructor() {
    // npm forwards Ctrl-C, so a signal can arrive twice.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => void this.exit())
    process.stdout.on('error', () => void this.exit())
  }

  /** Throws if the shutdown has begun, which interrupts the start-up. */
  defer(cleanup: () => void | Promise<void>): void {
    this.#cleanups.defer(cleanup)
  }

  /** Exits with code 1 if `error` is given or a cleanup fails. Only the first call has an effect. */
  exit(error?: Error): Promise<never> {
    return (this.#exiting ??= this.#cleanUpAndExit(error))
  }

  async #cleanUpAndExit(error: Error | undefined): Promise<never> {
    if (error) console.error(`txyard: ${error.message}`)
    try {
      await this.#cleanups.disposeAsync()
    } catch (cleanupError) {
      console.error('txyard: Failed to stop cleanly:', cleanupError)
      process.exit(1)
    }
    process.exit(error ? 1 : 0)
  }
}
