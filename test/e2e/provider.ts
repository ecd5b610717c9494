/** The webhook signing secret of the test app's provider. It is used only in tests. */
export const providerSecret = `whsec_${Buffer.from('the secret of a test provider').toString('base64')}`
