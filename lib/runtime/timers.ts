/** The longest delay that `setTimeout` takes. It treats a longer one as 1 ms. */
export const MAX_DELAY_MS = 2 ** 31 - 1;
