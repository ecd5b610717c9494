/** The button label and the confirmation text of each action. */
export const actionLabels = {
  wake: { verb: 'Wake', consequence: 'The sleeping step runs again now, without waiting for its switch or timer.' },
  resume: { verb: 'Resume', consequence: 'The stuck step runs again from its start, with its attempts reset.' },
  skip: {
    verb: 'Skip',
    consequence:
      'The stuck step, rollback or abandon is recorded as completed and does not run again. The transaction continues after it. Use this only if you have completed its work manually.',
  },
  redeliver: { verb: 'Redeliver', consequence: 'The result webhook is sent again.' },
  cancel: {
    verb: 'Cancel',
    consequence: 'The steps that succeeded are rolled back, newest first, and the transaction ends as cancelled.',
  },
  abort: {
    verb: 'Abort',
    consequence:
      'The transaction and its unfinished children end as aborted, and nothing is rolled back. Use this when you have resolved it manually.',
  },
} as const
