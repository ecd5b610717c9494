/** Every stable error code, with the HTTP status that it is returned with. */
export const errorStatus = {
  invalid_request: 400,
  invalid_input: 400,
  unknown_transaction_type: 400,
  limit_exceeded: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  method_not_allowed: 405,
  external_id_conflict: 409,
  wrong_status: 409,
  too_large: 413,
  unsupported_media_type: 415,
  too_many_unfinished: 429,
  too_many_bytes: 429,
  internal: 500,
  unavailable: 503,
  misconfigured: 503,
} as const

export type ErrorCode = keyof typeof errorStatus

/** An error with a stable code. Its message names the cause and is safe to show to the caller; its `cause` may not be. */
export class TxyardError extends Error {
  override readonly name: string = 'TxyardError'
  readonly code: ErrorCode

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options)
    this.code = code
  }
}

/** A stated limit was passed. Thrown in a step, it makes the transaction stuck at once: a retry cannot help. */
export class LimitError extends TxyardError {
  override readonly name: string = 'LimitError'

  constructor(message: string, code: 'limit_exceeded' | 'too_large' = 'limit_exceeded') {
    super(code, message)
  }
}

/** A store did not respond in time or is full. A write that ends this way may or may not have been stored. */
export class UnavailableError extends TxyardError {
  override readonly name: string = 'UnavailableError'

  constructor(message: string, options?: ErrorOptions) {
    super('unavailable', message, options)
  }
}

/** The app's definition is faulty, so it is refused as it loads. */
export class DefinitionError extends Error {
  override readonly name: string = 'DefinitionError'
}

/** A value that JSON would corrupt. Thrown in a step, it makes the transaction stuck at once: a retry cannot help. */
export class InvalidValueError extends TxyardError {
  override readonly name: string = 'InvalidValueError'

  constructor(message: string, options?: ErrorOptions) {
    super('invalid_request', message, options)
  }
}
