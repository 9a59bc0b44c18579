const LEAST_PAUSE_MS = 500;

/**
 * Turns any number of calls into one run now and at most one after it. The pause between runs is
 * at least as long as the last one took, so a busy server is asked less often.
 */
export function coalesce(run: () => Promise<void>): () => void {
  let isBusy = false;
  let isWanted = false;

  async function drain() {
    isBusy = true;
    while (isWanted) {
      isWanted = false;
      const started = performance.now();
      await run();
      const pause = Math.max(LEAST_PAUSE_MS, performance.now() - started);
      await new Promise((done) => setTimeout(done, pause));
    }
    isBusy = false;
  }

  return () => {
    isWanted = true;
    if (!isBusy) void drain();
  };
}
