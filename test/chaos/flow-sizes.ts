export const accountCount = 20
/** In each round, an account starts this many transactions, one after another. */
export const startsPerRound = 3
export const roundMs = 12_000
export const eventCount = 10
/** The workload averages 10 runs a second, so the limit applies after every outage. */
export const ratePerSecond = 15
export const scheduleCount = 20
