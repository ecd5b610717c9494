/** Calls `stop` when the parent process disconnects, or at once if it disconnected while this process was loading. */
export function onParentExit(stop: () => void): void {
  if (process.connected) process.once('disconnect', stop)
  else stop()
}
