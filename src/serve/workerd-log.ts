const ROUTINE = [
  /^(Listening on|stack: |$)/,
  // A client has left.
  /disconnected|Broken pipe|operation was aborted/,
  // workerd's own mark for a warning that nobody need act on, such as that an alarm was moved just as it rang.
  /: (warning|info): NOSENTRY /,
  // A session restarted itself while its alarm was ringing (src/session/stopper.ts).
  /jsg\.Error: The session (stopped, to be moved|was deleted)\.$/,
];

/** Whether workerd prints this line in the ordinary course of things. */
export function isRoutine(line: string): boolean {
  return ROUTINE.some((pattern) => pattern.test(line));
}
