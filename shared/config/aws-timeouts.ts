/** For an AWS client. The SDK has no timeout by default, and a socket can be closed undetected while a Lambda is frozen. */
export const awsTimeoutOptions = {
  maxAttempts: 2,
  requestHandler: { connectionTimeout: 1000, requestTimeout: 2000, throwOnRequestTimeout: true },
}
