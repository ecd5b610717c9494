export const stackName = 'TxyardLocal'

/** These must match compose.yaml. */
export const networkName = 'txyard-localstack'
export const endpoint = 'http://127.0.0.1:4566'
/** The newest Node runtime name that LocalStack 4.14 accepts. compose.yaml maps it to the Node 26 image. */
export const runtimeName = 'nodejs24.x'

/** The host name at which the functions reach the end-to-end suite's webhook receiver. */
export const receiverHost = 'receiver'
