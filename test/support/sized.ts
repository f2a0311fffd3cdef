/** Whether this is `npm run trials`, which also has the slow variants and the longer runs of some tests. */
export const IS_FULL = !!process.env.TRIALS;

/** The first there, and the second in `npm test` and the short trials. */
export const sized = (full, quick) => (IS_FULL ? full : quick);
